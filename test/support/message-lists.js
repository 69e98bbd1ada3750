// Builders for Messages and Chat Completions histories, and checkers that share no code with the product.

export const anthropic = {
  user: (...content) => ({ role: "user", content: content.length > 0 ? content : "go on" }),
  assistant: (...content) => ({ role: "assistant", content }),
  text: (text = "done") => ({ type: "text", text }),
  thinking: (signature = "EqQBsigned") => ({ type: "thinking", thinking: "hm", signature }),
  call: (id, name = "read", input = {}) => ({ type: "tool_use", id, name, input }),
  result: (id, content = "ok") => ({ type: "tool_result", tool_use_id: id, content }),
};

export const chat = {
  user: (content = "go on") => ({ role: "user", content }),
  assistant: (content, ...calls) => ({ role: "assistant", content, ...(calls.length > 0 && { tool_calls: calls }) }),
  call: (id, name = "read", text = "{}") => ({ id, type: "function", function: { name, arguments: text } }),
  result: (id, content = "ok") => ({ role: "tool", tool_call_id: id, content }),
};

const sameIds = (a, b) => a.toSorted().join() === b.toSorted().join();

function blockObjection({ type, text, signature, id, name, input, is_error: isError, content }) {
  if (type === "text" && !text.trim()) return "blank text";
  if (type === "thinking" && !signature) return "unsigned thinking";
  if (type === "tool_result" && isError && !content?.length) return "empty error";
  if (type === "tool_use" && !(/^[\w-]+$/.test(id) && name && input?.constructor === Object)) return "bad call";
  return [];
}

export function anthropicObjections(messages) {
  const turns = [];
  const found = [];
  for (const { role, content } of messages) {
    const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
    if (blocks.length === 0) found.push("empty message");
    found.push(...blocks.flatMap(blockObjection));
    if (turns.at(-1)?.role === role) turns.at(-1).blocks.push(...blocks);
    else turns.push({ role, blocks: [...blocks] });
  }
  const idsIn = (blocks = [], key = "id") => blocks.flatMap((block) => block[key] ?? []);
  for (let at = 0; at <= turns.length; at += 1) {
    const asked = idsIn(turns[at - 1]?.blocks);
    const blocks = turns[at]?.blocks ?? [];
    if (!sameIds(asked, idsIn(blocks, "tool_use_id"))) found.push("unpaired");
    else if (!sameIds(asked, idsIn(blocks.slice(0, asked.length), "tool_use_id"))) found.push("results come late");
  }
  const all = turns.flatMap(({ blocks }) => idsIn(blocks));
  return new Set(all).size < all.length ? [...found, "repeated ID"] : found;
}

export function chatObjections(messages) {
  const found = [];
  let waiting = [];
  for (const { role, content, tool_calls: calls, tool_call_id: answered } of [...messages, chat.user()]) {
    if (role === "tool") {
      if (waiting.includes(answered)) waiting.splice(waiting.indexOf(answered), 1);
      else found.push("tool message without its call");
      continue;
    }
    if (waiting.length > 0) found.push("unanswered call");
    if (calls ? calls.length === 0 : typeof content !== "string") found.push("empty message");
    waiting = (calls ?? []).map(({ id }) => id);
    for (const {
      id,
      function: { name, arguments: text },
    } of calls ?? [])
      if (!id || id.length > 40 || !/^[\w-]+$/.test(name) || !/^\{.*\}$/.test(text)) found.push("bad call");
  }
  return found;
}
