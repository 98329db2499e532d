import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Notices } from "../../../services/Notices.js"

/** For code whose type cannot ask for `Notices`. Inside a session the warning is logged there. */
export const warnPerson = (text: string): Effect.Effect<void> =>
  Effect.flatMap(
    Effect.serviceOption(Notices),
    Option.match({
      onSome: (notices) => notices.report({ level: "warning", text }),
      onNone: () => Effect.logWarning(text)
    })
  )
