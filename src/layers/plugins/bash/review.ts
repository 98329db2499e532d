import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { CommandReport, Confinement, ShellProcess } from "../../../services/Shell.js"
import { ToolCall } from "../../../services/ToolCall.js"
import { sandboxNotes } from "../../shared/files/refusals.js"
import { warnPerson } from "../../shared/process/warnPerson.js"

/** Notes for the model on what the sandbox refused or set aside. The person is also warned of what was set aside. */
export const reviewNotes = (
  { review }: Pick<ShellProcess, "review">,
  confinement: Confinement,
  report: CommandReport
): Effect.Effect<ReadonlyArray<string>> =>
  review === undefined
    ? Effect.succeed(sandboxNotes(report.complaints, confinement, report.escalates))
    : Effect.flatMap(review(report), ({ actions, refusals }) =>
        Effect.as(Effect.forEach(actions, warnPerson), [
          ...refusals,
          ...actions.map((action) => `[sandbox: ${action}]`)
        ])
      )

/** While this call runs, the person decides about hosts that are not on the allow-list. */
export const attendNetwork = (
  { attend }: Pick<ShellProcess, "attend">,
  { allowDomains }: Confinement
): Effect.Effect<void, never, ToolCall | Scope.Scope> =>
  attend === undefined || allowDomains === undefined
    ? Effect.void
    : Effect.flatMap(ToolCall, ({ askToReach }) => attend(allowDomains, askToReach))
