import * as Effect from "effect/Effect"
import { textOf } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import type { StoreError } from "../../services/SessionStore.js"
import { count } from "../cli/render/describe.js"
import { blank, type Line } from "./terminal/layout.js"
import type { Terminal } from "./terminal/Terminal.js"

/** Offers to run or drop the prompts that an earlier process left. False if the person left instead. */
export const offerQueue = ({ queue }: SessionHandle, terminal: Terminal): Effect.Effect<boolean, StoreError> =>
  Effect.suspend(() => {
    const left = queue.messages
      .filter(
        ({ startsTurn, target, message }) => !startsTurn && (target === "next-turn" || message.source.kind === "user")
      )
      .map(({ message }) => message)
    if (left.length === 0) return Effect.succeed(true)
    return terminal.dialog((dialog) =>
      Effect.gen(function* () {
        dialog.print([
          { lead: "? ", text: `The model has not seen ${count(left.length, "message")} from before:`, style: "yellow" },
          ...left.map(({ content }): Line => ({ lead: "  │ ", text: textOf(content) }))
        ])
        let typed: string | undefined = ""
        while (typed !== undefined && !/^\s*(r|run|d|drop)\s*$/i.test(typed)) {
          typed = yield* dialog.read([{ lead: "  ", text: "r: run   d: drop", style: "bold" }], "  Run or drop? ")
        }
        if (typed === undefined) return false
        const runs = /^\s*r/i.test(typed)
        dialog.print([{ lead: "  ", text: runs ? "Sent." : "Dropped.", style: "bold" }, blank])
        yield* runs ? queue.start : Effect.forEach(left, ({ id }) => queue.remove(id))
        return true
      })
    )
  })
