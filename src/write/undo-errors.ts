export const CHANGED_SINCE = "it has changed since this run in a way that undo cannot keep; undo any later run first";

export const ANSWERED_SINCE = "a later turn answers a call that this run changed, so undo would part them";
