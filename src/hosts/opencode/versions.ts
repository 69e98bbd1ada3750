/** Versions before 1.1.65 send all that is stored to every provider, and Responses reasoning as a reference. */
export function isEarly(version: string | undefined): boolean {
  return /^(0\.\d+\.\d+|1\.0\.\d+|1\.1\.(\d|[1-5]\d|6[0-4]))$/.test(version ?? "");
}
