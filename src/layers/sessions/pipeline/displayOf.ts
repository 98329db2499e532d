import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { CallDisplay } from "../../../services/CallDisplay.js"
import type { Invocation } from "../../../services/Tool.js"
import { oneLine } from "../../shared/text/clip.js"
import { maxTitleLength } from "../../shared/view/calls.js"

const isDisplay = Schema.is(CallDisplay)

/** The `display` field to log with a call. An invalid one is left out, and fails neither the call nor the log. */
export const displayOf = (
  decoded: Either.Either<{ readonly invocation: Invocation<unknown> }, unknown>
): { readonly display?: CallDisplay } => {
  const declared = Either.isRight(decoded) ? decoded.right.invocation.display : undefined
  const given = declared && Either.getOrUndefined(Either.try(declared))
  if (given === undefined || !isDisplay(given)) return {}
  const { kind, title, paths } = given
  return {
    display: {
      ...(kind && { kind }),
      ...(title !== undefined && { title: oneLine(title, maxTitleLength) }),
      ...(paths && { paths })
    }
  }
}
