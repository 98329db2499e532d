import { useEffect, useRef, useState } from "react"
import type { Waiting } from "../../../services/Waiting.js"
import { go, sessionLink, store, useStored } from "../state/browser.js"

export interface Notifications {
  readonly on: boolean
  readonly toggle: () => void
  /** Why they could not be turned on. */
  readonly refusal: string | undefined
}

const keyOf = ({ sessionId, id }: Waiting): string => `${sessionId} ${id}`

/** A lock screen may show this, so it holds no argument or question. */
const wordsFor = (waiting: Waiting): string =>
  waiting.kind === "approval"
    ? `Allow ${waiting.request.toolName}?`
    : waiting.kind === "run"
      ? "A plugin asks to run."
      : "The agent has a question."

/** If the person has opted in, tells them of each new request that comes while they look elsewhere. */
export const useNotifications = (waiting: ReadonlyArray<Waiting>): Notifications => {
  const supported = "Notification" in window && isSecureContext
  const on = useStored("notify") === "on" && supported && Notification.permission === "granted"
  const [refusal, setRefusal] = useState<string>()
  const known = useRef(new Set(waiting.map(keyOf)))

  useEffect(() => {
    const fresh = waiting.filter((each) => !known.current.has(keyOf(each)))
    known.current = new Set(waiting.map(keyOf))
    // Some phones have the class, and refuse to make one.
    try {
      for (const each of on && !document.hasFocus() ? fresh : []) {
        // The tag makes one notification of those from several tabs.
        new Notification("Bridle waits for you", { body: wordsFor(each), tag: keyOf(each) }).onclick = () => (
          focus(),
          go(sessionLink(each.sessionId))
        )
      }
    } catch {
      store("notify", undefined)
    }
  }, [waiting, on])

  const toggle = async (): Promise<void> => {
    setRefusal(undefined)
    if (on) return store("notify", undefined)
    if (!supported) return setRefusal("Notifications need HTTPS or localhost, and a browser that has them.")
    if ((await Notification.requestPermission()) === "granted") return store("notify", "on")
    setRefusal("The browser does not allow notifications for this site.")
  }
  return { on, toggle, refusal }
}
