// A model of a strict endpoint and of pi's request builder. It shares no code with the product.

/** Everything that the endpoint would object to. */
export function objections(input) {
  const found = [];
  const ids = new Set();
  const open = new Map();
  for (const [at, { type, id, call_id: callId, encrypted_content: sealed }] of input.entries()) {
    const isBad = (value) => typeof value !== "string" || value.length < 1 || value.length > 64;
    if ((id !== undefined || type === "reasoning") && isBad(id)) found.push(`bad id at ${at}`);
    if (id !== undefined && ids.has(id)) found.push(`repeated id at ${at}`);
    ids.add(id);
    if (callId !== undefined && isBad(callId)) found.push(`bad call_id at ${at}`);
    if (type === "function_call") open.set(callId, (open.get(callId) ?? 0) + 1);
    if (type === "function_call_output") {
      if (!open.get(callId)) found.push(`orphan at ${at}`);
      else open.set(callId, open.get(callId) - 1);
    }
    if (type !== "reasoning") continue;
    if (sealed?.includes("…")) found.push(`redacted at ${at}`);
    const next = input.slice(at + 1).find((each) => each.type !== "reasoning");
    if (next?.type !== "function_call" && next?.role !== "assistant") found.push(`lone reasoning at ${at}`);
  }
  for (const [callId, count] of open) if (count > 0) found.push(`no output for ${callId}`);
  return found;
}

function blockItems(block) {
  if (block.type === "thinking") return block.thinkingSignature ? [JSON.parse(block.thinkingSignature)] : [];
  if (block.type === "text")
    return [{ type: "message", role: "assistant", id: JSON.parse(block.textSignature).id || undefined }];
  const [callId, id] = block.id.split("|");
  return [{ type: "function_call", call_id: callId, id }];
}

/** For a session with one branch. Like pi, it makes up the results that are missing. */
export function piRequest(entries) {
  const input = [];
  let waiting = [];
  const output = (id) => input.push({ type: "function_call_output", call_id: id.split("|")[0] });
  for (const { message } of [...entries.filter(({ type }) => type === "message"), { message: { role: "user" } }]) {
    if (message.role === "toolResult") {
      output(message.toolCallId);
      waiting = waiting.filter((id) => id !== message.toolCallId);
      continue;
    }
    for (const id of waiting.splice(0)) output(id);
    if (message.role === "user") input.push({ type: "message", role: "user" });
    else {
      input.push(...message.content.flatMap(blockItems));
      waiting = message.content.filter(({ type }) => type === "toolCall").map(({ id }) => id);
    }
  }
  return input;
}
