// Writes docs/rules.md from the explanations that live with the rules.
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { FAULTS } from "../dist/protocols/refusal.js";
import { ALL_RULES } from "../dist/rules/index.js";

const link = (name) => `[${name}](#${name})`;
const asCode = (text) =>
  text.replace(/--[a-z-]+( openai)?|store: false|\b[a-z]+_[a-z]*/g, "`$&`").replace("_ and -", "`_` and `-`");

function faultRow({ title, errorText, rules, cure }) {
  return `| ${asCode(title)} | \`${errorText}\` | ${rules.length > 4 ? "any" : rules.map(link).join(", ")} | ${cure} |`;
}

function ruleSection({ name, summary, finds, why, repair }) {
  return `## ${name}\n\n${asCode(summary)}.\n\n- **Finds.** ${asCode(finds)}\n- **Why it matters.** ${asCode(why)}\n- **Repair.** ${asCode(repair)}\n`;
}

export function rulesPage() {
  return `<!-- Made by npm run docs from src/rules. Edit the text there. -->
# Rules

## From an error to its cure

The error texts come from public bug reports. \`fixtures/faults\` has a small session for each row.

| Fault | Error text | Rules | Cure |
| --- | --- | --- | --- |
${FAULTS.map(faultRow).join("\n")}

## Terms

- An **error** is sent with the next turn, or stops the host from loading the session. A **warning** is stored but not sent as things stand (another branch, compacted away, a failed turn, a host version that hides it) and could come back. What a host always mends by itself is no finding. \`--fix\` repairs errors and warnings alike.
- IDs and ciphertext are judged wherever they are stored. Repeats, pairing and lone reasoning are judged on the next request alone, so scan again after going back to another branch.
- A repair is **unsafe** if it removes or invents visible content, and then needs \`--unsafe-fixes\`.
- A **hash** is the first 16 hex digits of the SHA-256 of the old ID. Lengths are in UTF-16 units.
- Each item is judged by the provider stored with it: Copilot's rules if its name contains \`copilot\`, OpenAI's for OpenAI and Azure, and only the shared rules for any other. Raw items name no provider and count as Copilot's. \`--target\` overrides all of that.
- Anthropic, Gemini and Chat Completions turns are never judged or changed.
- A recorded error outranks what is known of a host. After a refusal over a long ID that nothing else explains, IDs of that length count as sent; after one over a prefix, OpenAI's rules apply.
- A recorded refusal stays in the file. It is **stale**, and no longer reported, once the replay holds nothing that it could be about.

${ALL_RULES.map(ruleSection).join("\n")}`;
}

if (import.meta.url === pathToFileURL(process.argv[1]).href)
  writeFileSync(new URL("../docs/rules.md", import.meta.url), rulesPage());
