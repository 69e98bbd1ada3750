// Paths and session IDs come from outside. Wherever they are shown, they must stay text.

/** Control characters, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu;

const codeOf = (character: string): string => character.charCodeAt(0).toString(16).padStart(4, "0");

/** Also defuses `::` at the start and `##[`, which CI runners take for commands in any log line. */
export function printable(text: string): string {
  return text
    .replace(UNPRINTABLE, (character) => `\\u${codeOf(character)}`)
    .replace(/^(\s*):(?=:)/, "$1\\u003a")
    .replace(/#(?=#(vso)?\[)/g, "\\u0023");
}

/** JSON leaves the C1 controls and the reordering marks raw, and a terminal would act on them. */
export function toJson(value: unknown): string {
  const escaped = JSON.stringify(value, undefined, 2).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]|#(?=#(vso)?\[)/g,
    (character) => `\\u${codeOf(character)}`,
  );
  return `${escaped}\n`;
}

export function shellWord(word: string, platform: string = process.platform): string {
  if (platform === "win32") {
    if (/^[\w./\\:-]+$/.test(word)) return word;
    // Between double quotes cmd still expands %, and PowerShell $ and `. Single quotes are PowerShell's literal form.
    return /[$`%"!“”„]/.test(word)
      ? `'${printable(word).replace(/['‘’‚‛]/g, "$&$&")}'`
      : `"${printable(word).replace(/\\+$/, "")}"`;
  }
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const bytes = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `$'${word.replace(/[\\']/g, "\\$&").replace(UNPRINTABLE, bytes).replaceAll("#", bytes)}'`;
}

/** A path as an argument, which must not pass for a flag. */
export function pathWord(path: string): string {
  return shellWord(path.startsWith("-") && path !== "-" ? `./${path}` : path);
}
