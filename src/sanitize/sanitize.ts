// The rules and repairs, applied to a history in memory.
import { UsageError } from "../common/errors.ts";
import { editValue } from "../json/edit-value.ts";
import { isObject, type JsonObject } from "../json/value.ts";
import type { Metrics } from "../model/metrics.ts";
import type { Finding } from "../model/report.ts";
import { changesOf } from "../plan/draft.ts";
import { describeReplay } from "../plan/findings.ts";
import { planReplay } from "../plan/plan.ts";
import { checkRuleOptions, type RuleOptions } from "../plan/policy.ts";
import { Marks } from "../protocols/dialect.ts";
import { inputHistory, type ListedHistory, messagesHistory, readHistory } from "../protocols/history.ts";
import type { Refusal } from "../protocols/refusal.ts";
import { slotsIn, type WireReplay } from "../protocols/wire.ts";
import { measure } from "../rules/measure.ts";

export interface SanitizeOptions extends RuleOptions {
  /** Called with each finding. `fixed` is false for those that no allowed repair cures. */
  onFinding?: ((finding: Finding) => void) | undefined;
}

export interface RequestOptions extends SanitizeOptions {
  /** By default it is told from the body. */
  protocol?: "responses" | "messages" | "chat" | undefined;
  /** Also drops all reasoning, and every item ID that the endpoint can do without. */
  strip?: boolean | undefined;
  /** Also makes the repairs that remove or invent visible content. */
  unsafeFixes?: boolean | undefined;
}

const IN_MEMORY = { path: "" };

export function checkOptions(options: RequestOptions): void {
  if (!isObject(options)) throw new UsageError("the options must be an object");
  checkRuleOptions(options);
  for (const name of ["onFinding", "onRepair"])
    if (options[name] !== undefined && typeof options[name] !== "function")
      throw new UsageError(`the option ${name} must be a function`);
  if (![undefined, "responses", "messages", "chat"].includes(options.protocol as string))
    throw new UsageError(`unknown protocol '${options.protocol}'; use responses, messages or chat`);
}

const replayOf = (history: ListedHistory): WireReplay =>
  readHistory(slotsIn(history.values, IN_MEMORY, history.pointer), history, { keepsText: false });

function sanitized<Root>(
  root: Root,
  history: ListedHistory | undefined,
  options: RequestOptions,
  refusal?: Refusal,
): Root {
  checkOptions(options);
  if (!history) return root;
  const { target, skipRules, unsafeFixes, strip: strips, onFinding } = options;
  const replay = replayOf(history);
  const plan = planReplay(replay, { target, skipRules, unsafeFixes, strips }, refusal);
  if (onFinding) {
    const { findings, repairable } = describeReplay(plan, () => ({}), "dry-run");
    for (const finding of repairable) finding.fixed = true;
    for (const finding of findings) onFinding(finding);
  }
  const edits = replay.wireEdits(changesOf(plan.steps)).map(({ edit }) => edit);
  return editValue(root, edits) as Root;
}

function listHistory(values: readonly unknown[]): ListedHistory {
  if (!Array.isArray(values)) throw new UsageError("items must be an array; sanitizeRequest takes a request body");
  const { verdict } = Marks.of(values);
  return { dialect: verdict && verdict !== "mixed" ? verdict : "responses", values, pointer: "" };
}

/** The items or messages after every safe repair, in a new array. The input is not changed, and untouched items are shared. */
export function sanitizeInput<Item>(items: readonly Item[], options: SanitizeOptions = {}): Item[] {
  const history = listHistory(items);
  return sanitized([...items], history, options);
}

/** The request body with its `input` array sanitized. If there is nothing to repair, the very same object. */
export function sanitizePayload<Body>(body: Body, options: SanitizeOptions = {}): Body {
  return sanitized(body, isObject(body) && Array.isArray(body.input) ? inputHistory(body) : undefined, options);
}

function requestHistory(body: JsonObject, { protocol }: RequestOptions): ListedHistory | undefined {
  const isResponses = protocol ? protocol === "responses" : !Array.isArray(body.messages);
  const history = isResponses
    ? inputHistory(body)
    : messagesHistory(body, protocol === "responses" ? undefined : protocol);
  return history && { ...history, traits: { ...history.traits, isRequest: true } };
}

/** `refusal` is what the endpoint has said to this body. */
export function repairRequest<Body>(body: Body, options: RequestOptions, refusal?: Refusal): Body {
  checkOptions(options);
  return sanitized(body, isObject(body) ? requestHistory(body, options) : undefined, options, refusal);
}

/** A body of any of the three protocols, repaired. If there is nothing to repair, the very same object. */
export function sanitizeRequest<Body>(body: Body, options: RequestOptions = {}): Body {
  return repairRequest(body, options);
}

/** The seven metrics of a list of items or messages. */
export function probe(items: readonly unknown[]): Metrics {
  return measure(replayOf(listHistory(items)));
}
