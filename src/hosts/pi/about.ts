import { elementsOf, fieldsOf, type JsonObject, textOf } from "../../json/value.ts";
import type { About } from "../session.ts";
import { MAX_TITLE } from "../session.ts";

const asTitle = (text: unknown): string | undefined => textOf(text)?.trim().slice(0, MAX_TITLE) || undefined;

/** Gathers how a person knows the session, from its records in the order stored. */
export class Description {
  /** Of the last record that has one, as stored. */
  timestamp: string | undefined;
  #project: string | undefined;
  #titleLine: string | undefined;
  #name: string | undefined;
  #firstPrompt: string | undefined;

  /** `mayBeFirst` is false once records are known to have been skipped. */
  add(value: JsonObject, mayBeFirst: boolean): void {
    const { type } = value;
    this.timestamp = textOf(value.timestamp) ?? this.timestamp;
    if (type === "title") this.#titleLine = asTitle(value.title);
    else if (type === "session_info") this.#name = asTitle(value.name);
    else if (type === "session") {
      this.#project ??= textOf(value.cwd) || undefined;
      this.#name ??= asTitle(value.title);
    } else if (this.#firstPrompt === undefined && mayBeFirst) {
      const { role, content } = fieldsOf(value.message);
      if (role !== "user") return;
      const texts = elementsOf(content).map((block) => asTitle(fieldsOf(block).text));
      this.#firstPrompt = asTitle(content) ?? texts.find(Boolean);
    }
  }

  get about(): About {
    const title = this.#titleLine ?? this.#name ?? this.#firstPrompt;
    return { project: this.#project, title, updated: Date.parse(this.timestamp ?? "") || undefined };
  }
}
