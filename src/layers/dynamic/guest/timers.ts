import type { TimerMember } from "../facade/builtIns.js"
import type { Callback, Disposer, GuestLink } from "./link.js"

/** A plugin's timer functions. The host runs the real timers. `keep` cancels one when the plugin's `apply` ends. */
export const makeTimers = (
  link: GuestLink,
  keep: (start: () => Disposer) => Disposer
): Record<TimerMember, Callback> => {
  const start = (callback: unknown, ms: unknown, repeat: boolean): Disposer => {
    const run = link.asFunction(callback, "A timer's callback")
    const fire = (): unknown => {
      if (!repeat) dispose()
      return run()
    }
    const delay = typeof ms === "number" ? Math.max(0, ms) : (ms ?? 0)
    const dispose = keep(() => link.register({ op: "timer", ms: delay, repeat }, fire).dispose)
    return dispose
  }

  const timeout: Callback = (callback, ms) =>
    typeof callback === "number"
      ? new Promise((resolve) => start(resolve, callback, false))
      : start(callback, ms, false)

  const interval: Callback = (callback, ms) => start(callback, ms, true)

  const debounce: Callback = (callback, ms) => {
    const run = link.asFunction(callback, "What is debounced")
    let cancel: Disposer | undefined
    const debounced: Callback = (...args) => {
      cancel?.()
      cancel = start(() => run(...args), ms, false)
    }
    return Object.assign(debounced, { dispose: () => cancel?.() })
  }

  /** The first call runs at once, and the last of those that came too soon runs when the time is up. */
  const throttle: Callback = (callback, ms) => {
    const run = link.asFunction(callback, "What is throttled")
    let cancel: Disposer | undefined
    let held: ReadonlyArray<unknown> | undefined
    const release = (): unknown => {
      const args = held
      cancel = held = undefined
      return args && throttled(...args)
    }
    const throttled: Callback = (...args) => {
      if (cancel !== undefined) return void (held = args)
      cancel = start(release, ms, false)
      return run(...args)
    }
    return Object.assign(throttled, { dispose: () => cancel?.() })
  }

  return { timeout, setTimeout: timeout, interval, setInterval: interval, debounce, throttle }
}
