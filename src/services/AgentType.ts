import type * as Effect from "effect/Effect"
import type { DelegateOptions } from "./Sessions.js"

/** A kind of subagent, which the model asks for by `subagent_type`. */
export interface AgentType {
  readonly name: string
  readonly description: string
  /** What sets it apart. None of it can widen what the parent may do. A failure's message goes to the model. */
  readonly load: Effect.Effect<
    Pick<DelegateOptions, "persona" | "model" | "sandbox" | "limits" | "toolFilter" | "deny">,
    unknown
  >
}

declare module "./ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Asks for the kinds of subagent. Of two with one name, the later listener's wins. */
    "subagent/types": { readonly input: void; readonly output: ReadonlyArray<AgentType> }
  }
}
