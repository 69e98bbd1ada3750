import { join, resolve } from "node:path";
import envPaths from "env-paths";

export function backupRoot(chosen: string | undefined): string {
  const folder = chosen || process.env.COPILOT_REPLAY_REPAIR_BACKUP_DIR;
  return folder ? resolve(folder) : join(envPaths("copilot-replay-repair", { suffix: "" }).data, "backups");
}
