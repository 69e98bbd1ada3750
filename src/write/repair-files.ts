import { resolve } from "node:path";
import { StoreError } from "../common/errors.ts";
import type { Host } from "../hosts/host.ts";
import type { Metrics } from "../model/metrics.ts";
import type { Policy } from "../scan/options.ts";
import { pendingIdsOf, planSession, recordEditsOf, type SessionPlan } from "../scan/plan-session.ts";
import { readFile } from "../scan/read-file.ts";
import type { BackupWriter } from "../storage/backups/writer.ts";
import { SessionFiles } from "../storage/files.ts";
import { RepairLock } from "../storage/repair-lock.ts";
import { commit, PartlyReplacedError, type Replacement, stage, stagedContent } from "../storage/replace.ts";
import { type FileChanges, splicesFor } from "../storage/rewrite.ts";
import type { ByteSource } from "../storage/source.ts";
import { spliced } from "../storage/splice.ts";
import { loadCompressor } from "../storage/zstd.ts";
import { refuseIfInUse } from "./guard.ts";
import { verifierFor } from "./verify.ts";

export interface Writing {
  policy: Policy;
  isDryRun: boolean;
  backups: BackupWriter | undefined;
}

interface PreparedRepair {
  host: Host;
  id: string;
  /** Their content is not yet compressed. */
  rewrites: Replacement[];
  pendingIds: string[];
  readBack(substitutes: ReadonlyMap<string, ByteSource>): Metrics;
}

function rewritesOf(plan: SessionPlan, files: SessionFiles): Replacement[] {
  const byPath = new Map<string, FileChanges>();
  const startChanges = (path: string): FileChanges => {
    const damages = plan.session.damages?.filter(({ place }) => place.path === path) ?? [];
    const mends = plan.damages.flatMap(({ damage, isMended }) =>
      isMended && damage.place.path === path ? [damage] : [],
    );
    const changes = { edits: [], damages, mends, keepsOffsets: plan.session.keepsOffsets === true };
    byPath.set(path, changes);
    return changes;
  };
  for (const { damage, isMended } of plan.damages)
    if (isMended && !byPath.has(damage.place.path)) startChanges(damage.place.path);
  for (const edit of recordEditsOf(plan))
    (byPath.get(edit.record.path) ?? startChanges(edit.record.path)).edits.push(edit);
  return [...byPath].map(([path, changes]) => {
    const file = files.open(path);
    if (file.kind === "zstd" && changes.damages.length > 0)
      throw new StoreError(
        "a compressed file with damaged lines is not rewritten; unpack it with zstd -d and repair that",
      );
    return { path, original: file, content: spliced(file.content, splicesFor(changes)) };
  });
}

function backReader(path: string, verify: ReturnType<typeof verifierFor>): PreparedRepair["readBack"] {
  return (substitutes) => {
    const result = readFile(path, new SessionFiles(substitutes));
    return verify(typeof result === "string" ? undefined : result.session);
  };
}

function prepare(path: string, policy: Policy): PreparedRepair {
  const files = new SessionFiles();
  const reading = readFile(path, files);
  if (typeof reading === "string") throw new StoreError(`the file changed meanwhile: ${reading}`);
  const plan = planSession(reading.session, policy);
  return {
    host: reading.host,
    id: reading.session.id,
    rewrites: rewritesOf(plan, files),
    pendingIds: pendingIdsOf(plan),
    readBack: backReader(path, verifierFor(plan, policy)),
  };
}

async function compressWhereNeeded(rewrites: readonly Replacement[]): Promise<void> {
  for (const rewrite of rewrites.filter(({ original }) => original.kind === "zstd")) {
    const compressor = await loadCompressor();
    compressor.crossCheck(rewrite.original.stored);
    rewrite.content = compressor.compressed(rewrite.content);
  }
}

/** Repairs a session of one or more files, reading it afresh under the lock. Returns its metrics afterwards. */
export async function repairFiles(path: string, { policy, isDryRun, backups }: Writing): Promise<Metrics> {
  if (isDryRun) {
    const { rewrites, readBack } = prepare(path, policy);
    return readBack(new Map(rewrites.map((rewrite) => [rewrite.path, rewrite.content])));
  }
  const lock = new RepairLock(path);
  lock.acquire();
  try {
    const { host, id, rewrites, pendingIds, readBack } = prepare(path, policy);
    // A fork's repair may have been made along with its parent's.
    if (rewrites.length === 0) return readBack(new Map());
    const paths = new Set([path, ...rewrites.map((rewrite) => rewrite.path)]);
    refuseIfInUse(host, paths, id);
    await compressWhereNeeded(rewrites);
    // Taken out of the list, so that the edits can be freed: for a large session they are most of the memory.
    const staged = stage(lock, rewrites.splice(0));
    const metrics = readBack(new Map(staged.map((file) => [file.path, stagedContent(file)])));

    const takeBack = backups?.checkpoint();
    try {
      backups?.save((keep) => ({
        kind: "files",
        path: resolve(path),
        id,
        host: host.name,
        files: staged.map(({ target, digest, original }) => ({
          path: target,
          original: keep(original.stored),
          repaired: digest,
        })),
        pendingIds,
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
