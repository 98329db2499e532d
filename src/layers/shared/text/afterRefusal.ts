import type { SessionHandle } from "../../../services/Session.js"

/** The closing words of each refusal that the model cannot lift. A subagent is told to report to its parent agent. */
export const afterRefusal = ({ header }: Pick<SessionHandle, "header">): string =>
  "Do not work around this. Go on with what does not depend on it, and " +
  (header.origin === "subagent"
    ? "say in your final message what you need, so that the agent that started you can ask for it."
    : "say in your answer what you need, and why.")
