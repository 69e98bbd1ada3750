import type { RuleName } from "../model/finding.ts";
import type { ReplayItem } from "../model/item.ts";

/** One way in which an endpoint or a host turns a session down, and what is behind it. */
export interface Fault {
  name: string;
  title: string;
  /** As people meet it, for the docs. */
  errorText: string;
  /** Wordings that prove it. */
  pattern?: RegExp;
  /** Wordings that point this way but prove no refusal. Only `explain` uses them. */
  hint?: RegExp;
  rules: RuleName[];
  cure: string;
  /** The step that can cure it where no rule's repair does. Without one, only a rewind can. */
  step?: "strip" | "shrink";
  /** Whether an item could be the cause even though no rule objects to it. */
  suspects?(item: ReplayItem, namedId: string | undefined): boolean;
}
