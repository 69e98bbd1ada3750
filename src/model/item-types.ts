import type { IdEdit, ReplayItem } from "./item.ts";

interface ItemType {
  prefix?: string;
  /** What can be done to a bad ID when the item is stored as the endpoint gave it. */
  idEdit: IdEdit;
  /** A call and its output share a family. */
  call?: string;
  output?: string;
  /** Comes from the caller although it is no output. */
  isInput?: boolean;
}

const ITEM_TYPES = new Map<string, ItemType>(
  Object.entries({
    message: { prefix: "msg", idEdit: "either" },
    reasoning: { prefix: "rs", idEdit: "none" },
    function_call: { prefix: "fc", idEdit: "either", call: "function" },
    function_call_output: { prefix: "fco", idEdit: "either", output: "function" },
    custom_tool_call: { prefix: "ctc", idEdit: "either", call: "custom" },
    custom_tool_call_output: { prefix: "ctco", idEdit: "either", output: "custom" },
    tool_search_call: { prefix: "tsc", idEdit: "either", call: "search" },
    tool_search_output: { prefix: "tso", idEdit: "either", output: "search" },
    // A local shell call can be answered by a function output.
    local_shell_call: { prefix: "lsh", idEdit: "rewrite", call: "function" },
    local_shell_call_output: { idEdit: "none", output: "function" },
    shell_call: { prefix: "sh", idEdit: "remove", call: "shell" },
    shell_call_output: { idEdit: "remove", output: "shell" },
    apply_patch_call: { prefix: "apc", idEdit: "remove", call: "patch" },
    apply_patch_call_output: { idEdit: "remove", output: "patch" },
    computer_call: { prefix: "cu", idEdit: "none", call: "computer" },
    computer_call_output: { idEdit: "remove", output: "computer" },
    program: { idEdit: "none", call: "program" },
    program_output: { idEdit: "none", output: "program" },
    clock_call: { idEdit: "none", call: "clock" },
    clock_call_output: { idEdit: "none", output: "clock" },
    video_metadata_call: { idEdit: "none", call: "video-metadata" },
    video_metadata_call_output: { idEdit: "remove", output: "video-metadata" },
    video_read_call: { idEdit: "none", call: "video-read" },
    video_read_call_output: { idEdit: "remove", output: "video-read" },
    web_search_call: { prefix: "ws", idEdit: "none" },
    image_generation_call: { prefix: "ig", idEdit: "none" },
    file_search_call: { prefix: "fs", idEdit: "none" },
    code_interpreter_call: { prefix: "ci", idEdit: "none" },
    mcp_list_tools: { prefix: "mcpl", idEdit: "none" },
    mcp_call: { prefix: "mcp", idEdit: "none" },
    mcp_approval_request: { prefix: "mcpr", idEdit: "none" },
    mcp_approval_response: { idEdit: "remove", isInput: true },
    agent_message: { prefix: "amsg", idEdit: "none", isInput: true },
    compaction: { prefix: "cmp", idEdit: "none" },
    context_compaction: { prefix: "cmp", idEdit: "none" },
    item_reference: { idEdit: "none" },
    additional_tools: { prefix: "at", idEdit: "remove", isInput: true },
    configuration_update: { idEdit: "remove", isInput: true },
    compaction_trigger: { idEdit: "remove", isInput: true },
    reasoning_deadline: { idEdit: "none", isInput: true },
    current_time_reminder: { idEdit: "none", isInput: true },
  } satisfies Record<string, ItemType>),
);

const UNKNOWN_TYPE: ItemType = { idEdit: "none" };

export const KNOWN_PREFIXES = new Set([...ITEM_TYPES.values()].flatMap(({ prefix }) => prefix ?? []));

export const isKnownType = (type: string): boolean => ITEM_TYPES.has(type);
export const typeInfo = (type: string): ItemType => ITEM_TYPES.get(type) ?? UNKNOWN_TYPE;

/** An unknown type is text from a session, so it is not shown. */
export const typeLabel = (type: string): string => (isKnownType(type) ? type : "unknown item");

export const isCompactionType = (type: string): boolean => type === "compaction" || type === "context_compaction";

const hasCallId = (item: ReplayItem): boolean => item.callId !== undefined && item.callId !== null;

export const isReasoning = (item: ReplayItem): boolean => item.type === "reasoning";
export const isCall = (item: ReplayItem): boolean => hasCallId(item) && typeInfo(item.type).call !== undefined;
export const isOutput = (item: ReplayItem): boolean => hasCallId(item) && typeInfo(item.type).output !== undefined;
