import { escaped } from "../common/printable.ts";

/** JSON leaves the C1 controls and the reordering marks raw, and a terminal would act on them. */
export function toJson(value: unknown): string {
  const text = JSON.stringify(value, undefined, 2);
  return `${text.replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]|#(?=#(vso)?\[)/g, escaped)}\n`;
}
