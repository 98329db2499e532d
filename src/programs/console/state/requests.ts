import * as Either from "effect/Either"
import { useCallback, useEffect, useEffectEvent, useRef, useState } from "react"
import { useVisible } from "./browser.js"
import { type Problem, type ApiCall, useConnection, useServer } from "./connection.js"

export interface Resource<A> {
  /** The last answer, which stays while a later request runs or fails. */
  readonly value: A | undefined
  readonly problem: Problem | undefined
  readonly reload: () => void
}

export interface Freshness {
  /** It is asked for again whenever this differs. */
  readonly revision?: string | number | undefined
  /** And this long after each answer, or a tenth as often while the tab is hidden. */
  readonly everyMs?: number
}

const retryMs = 2_000

/** Keeps a request's answer fresh. One request runs at a time, so answers come in order. */
export const useResource = <A>(request: ApiCall<A>, { revision, everyMs }: Freshness = {}): Resource<A> => {
  const connection = useConnection()
  const visible = useVisible()
  const [state, setState] = useState<{ readonly value?: A | undefined; readonly problem?: Problem }>({})
  const ask = useEffectEvent(() => connection.send(request))
  const pause = useEffectEvent((failed: boolean) =>
    everyMs ? everyMs * (visible ? 1 : 10) : failed ? retryMs : undefined
  )
  const load = useRef(() => {})

  useEffect(() => {
    let [running, again, ended] = [false, false, false]
    let timer: number | undefined
    const run = async (): Promise<void> => {
      again = running
      if (running || ended) return
      running = true
      clearTimeout(timer)
      const answer = await ask()
      running = false
      if (ended) return
      setState(({ value }) => (Either.isRight(answer) ? { value: answer.right } : { value, problem: answer.left }))
      const wait = again ? 100 : pause(Either.isLeft(answer) && answer.left._tag === "Unreachable")
      if (wait !== undefined) timer = window.setTimeout(run, wait)
    }
    load.current = run
    return () => {
      ended = true
      clearTimeout(timer)
    }
  }, [connection])

  const polled = everyMs !== undefined && visible
  useEffect(() => void load.current(), [connection, revision, polled])
  return { value: state.value, problem: state.problem, reload: useCallback(() => load.current(), []) }
}

export interface ApiAction {
  readonly busy: boolean
  readonly problem: Problem | undefined
  readonly dismiss: () => void
  /** `then` runs only on success. */
  readonly run: <A>(request: ApiCall<A>, then?: (value: A) => void) => void
}

/** A request that a person makes, with its progress and its failure. The next one clears that. */
export const useAction = (): ApiAction => {
  const { connection, refresh } = useServer()
  const [underWay, setUnderWay] = useState(0)
  const [problem, setProblem] = useState<Problem>()
  const run: ApiAction["run"] = async (request, then) => {
    setUnderWay((count) => count + 1)
    setProblem(undefined)
    const answer = await connection.send(request)
    setUnderWay((count) => count - 1)
    refresh()
    if (Either.isRight(answer)) then?.(answer.right)
    else setProblem(answer.left)
  }
  return { busy: underWay > 0, problem, dismiss: () => setProblem(undefined), run }
}
