import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import type { Metrics } from "../model/metrics.ts";
import { pendingIdsOf, planSession, recordEditsOf } from "../scan/plan-session.ts";
import { readFile } from "../scan/read-file.ts";
import type { FileBackup } from "../storage/backups/manifest.ts";
import type { Keep } from "../storage/backups/writer.ts";
import { SessionFiles } from "../storage/files.ts";
import { RepairLock } from "../storage/repair-lock.ts";
import { commit, PartlyReplacedError } from "../storage/replace.ts";
import { replacementsFor } from "../storage/replacements.ts";
import { type Replacement, type StagedFile, stage, stagedContent } from "../storage/stage.ts";
import { loadCompressor } from "../storage/zstd.ts";
import { refuseIfInUse } from "./guard.ts";
import { verifierFor } from "./verify.ts";
import { identityOf, type Writing, type WrittenSession } from "./writing.ts";

export type { Writing };

interface PreparedRepair extends Pick<WrittenSession, "id" | "pendingIds" | "transcript"> {
  host: Host;
  keepsOffsets: boolean;
  /** Their content is not yet compressed. */
  rewrites: Replacement[];
  readBack(files: SessionFiles): { metrics: Metrics; ladder: unknown };
}

/** A function of its own, so that it holds on to nothing of the plan. */
function backReader(
  path: string,
  verify: ReturnType<typeof verifierFor>,
  writing: Writing,
): PreparedRepair["readBack"] {
  return (files) => {
    const result = files.exists(path) ? readFile(path, files) : "removed";
    const session = typeof result === "string" ? undefined : result.session;
    return { metrics: verify(session), ladder: writing.backups && session && writing.ladder?.(session, path) };
  };
}

function prepare(path: string, writing: Writing): PreparedRepair {
  const files = new SessionFiles();
  const reading = readFile(path, files);
  if (typeof reading === "string") throw new StoreError(`the file changed meanwhile: ${reading}`);
  const { host, session } = reading;
  const plan = planSession(session, writing.policy);
  const changes = {
    path,
    edits: recordEditsOf(plan),
    damages: session.damages ?? [],
    mends: plan.damages.flatMap(({ damage, isMended }) => (isMended ? [damage] : [])),
    keepsOffsets: session.keepsOffsets === true,
  };
  return {
    host,
    id: session.id,
    keepsOffsets: changes.keepsOffsets,
    rewrites: replacementsFor(changes, files),
    pendingIds: pendingIdsOf(plan),
    transcript: writing.backups && writing.transcript?.(session, path),
    readBack: backReader(path, verifierFor(plan, writing.policy), writing),
  };
}

async function compressWhereNeeded(rewrites: readonly Replacement[]): Promise<void> {
  for (const rewrite of rewrites) {
    if (rewrite.original?.kind !== "zstd" || !rewrite.content) continue;
    const compressor = await loadCompressor();
    compressor.crossCheck(rewrite.original.stored);
    rewrite.content = compressor.compressed(rewrite.content);
  }
}

function backUp({ target, original, digest, attributes, newFolders }: StagedFile, keep: Keep): FileBackup {
  return {
    path: target,
    original: original && keep(original.stored),
    repaired: digest,
    ...(!original && { newFolders }),
    ...(!digest && { attributes }),
  };
}

/** Repairs a session of one or more files, reading it afresh under the lock. Returns its metrics afterwards. */
export async function repairFiles(path: string, writing: Writing): Promise<Metrics> {
  const { isDryRun, backups } = writing;
  if (isDryRun) {
    const { rewrites, readBack } = prepare(path, writing);
    return readBack(new SessionFiles(rewrites.map((rewrite) => [rewrite.path, rewrite.content]))).metrics;
  }
  const lock = new RepairLock(path);
  lock.acquire();
  try {
    const { host, rewrites, readBack, keepsOffsets, ...session } = prepare(path, writing);
    const { id } = session;
    // A fork's repair may have been made along with its parent's.
    if (rewrites.length === 0) return readBack(new SessionFiles()).metrics;
    const paths = new Set([path, ...rewrites.flatMap((rewrite) => (rewrite.original ? [rewrite.path] : []))]);
    refuseIfInUse(host, paths, id);
    await compressWhereNeeded(rewrites);
    // Taken out of the list, so that the edits can be freed: for a large session they are most of the memory.
    const staged = stage(lock, rewrites.splice(0));
    const { metrics, ladder } = readBack(new SessionFiles(staged.map((file) => [file.path, stagedContent(file)])));

    const takeBack = backups?.checkpoint();
    try {
      backups?.save((keep) => ({
        kind: "files",
        ...identityOf({ ...session, path, host: host.name, ladder }, keep),
        keepsOffsets,
        files: staged.map((file) => backUp(file, keep)),
      }));
      refuseIfInUse(host, paths, id);
      commit(lock, staged);
    } catch (error) {
      if (!(error instanceof PartlyReplacedError)) takeBack?.();
      throw error;
    }
    return metrics;
  } finally {
    lock.release();
  }
}
