import type { SessionHandle } from "../../../services/Session.js"

/** How every refusal that the model cannot lift ends. A subagent's words reach the agent that started it, not a person. */
export const afterRefusal = ({ header }: Pick<SessionHandle, "header">): string =>
  "Do not work around this. Go on with what does not depend on it, and " +
  (header.origin === "subagent"
    ? "say in your final message what you need, so that the agent that started you can ask for it."
    : "say in your answer what you need, and why.")
