import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { useEffect, useMemo, useState } from "react"
import { SessionView } from "../../../layers/shared/view/SessionView.js"
import type { SessionEvent } from "../../../services/SessionEvent.js"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { useVisible } from "../state/browser.js"
import { type Problem, useServer } from "../state/connection.js"

export interface Followed {
  readonly transcript: SessionView
  readonly checkpoints: ReadonlyArray<SessionEvent>
  /** All that was logged when the session was opened here has arrived. */
  readonly caughtUp: boolean
  /** When the last logged event arrived, by `performance.now()`. */
  readonly heardAt: number
  readonly problem?: Problem
}

const drawEveryMs = 40

/** A hidden tab gives up its stream, since a browser allows only six connections to one server. */
export const useTranscript = ({ header, nextSeq }: SessionInfo): Followed => {
  const { connection, refresh } = useServer()
  const visible = useVisible()
  const transcript = useMemo(() => new SessionView(header), [header])
  const [checkpoints, setCheckpoints] = useState<ReadonlyArray<SessionEvent>>([])
  const [state, setState] = useState<Pick<Followed, "heardAt" | "problem">>({ heardAt: 0 })

  useEffect(() => {
    if (!visible) return
    let timer: number | undefined
    let drawn = transcript.nextSeq
    const draw = (): void => {
      timer = undefined
      const logged = drawn !== transcript.nextSeq
      drawn = transcript.nextSeq
      const now = performance.now()
      setState(({ heardAt }) => ({ heardAt: logged ? now : heardAt }))
      if (logged) refresh()
    }
    const following = Stream.runForEachChunk(connection.client.watch(header.id, transcript.nextSeq), (events) =>
      Effect.sync(() => {
        for (const event of events) {
          transcript.apply(event)
          if (event.seq !== undefined && event.type.startsWith("checkpoint/")) setCheckpoints((all) => [...all, event])
        }
        if (transcript.nextSeq >= nextSeq) timer ??= window.setTimeout(draw, drawEveryMs)
      })
    ).pipe(
      Effect.catchAll((problem) => Effect.sync(() => setState(({ heardAt }) => ({ heardAt, problem })))),
      Effect.runFork
    )
    return () => void Effect.runFork(Fiber.interrupt(following))
  }, [connection, transcript, header.id, nextSeq, visible, refresh])

  return { transcript, checkpoints, caughtUp: transcript.nextSeq >= nextSeq, ...state }
}
