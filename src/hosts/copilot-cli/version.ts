// A log names the version that created it. The one that resumes it is taken to be no older.
import { fieldsOf, type JsonObject, textOf } from "../../json/value.ts";

const rank = (version: string): number =>
  (/^(\d+)\.(\d+)\.(\d+)/.exec(version) ?? []).slice(1).reduce((sum, part) => sum * 10_000 + Number(part), 0);

const OLDEST_TRIED = rank("1.0.52");
const NEWEST_TRIED = rank("1.0.102");
const FIRST_TO_SKIP_DAMAGE = rank("1.0.86");

export class HostVersion {
  #rank = 0;

  note({ type, data }: JsonObject): void {
    if (type === "session.start") this.#rank ||= rank(textOf(fieldsOf(data).copilotVersion) ?? "");
    // Of the two versions tried, only the newer writes these.
    else if (type === "session.usage_record") this.#rank = Math.max(this.#rank, NEWEST_TRIED);
  }

  get refusesNulls(): boolean {
    return this.#rank <= OLDEST_TRIED;
  }

  get skipsDamagedLines(): boolean {
    return this.#rank >= FIRST_TO_SKIP_DAMAGE;
  }

  /** It pairs calls with results, and puts arguments right, before each request. */
  get mendsReplay(): boolean {
    return this.#rank >= NEWEST_TRIED;
  }

  get isUntried(): boolean {
    return this.#rank > NEWEST_TRIED;
  }
}
