/** If the frame gets the focus this soon after a key or a press in the page, the person did not click on it. */
const causedWithinMs = 300
/** A frame that takes the focus this many times in a row, with pauses no longer than this, does it on purpose. */
const tolerated = { times: 3, pauseMs: 5_000 }

/**
 * A sandbox lets a frame take the focus, and with it what is typed into a message or an approval. This hands the
 * focus back when the person cannot have moved it. Gives the function that ends the guard.
 */
export const guardFocus = (frame: HTMLIFrameElement, onPersistence: () => void): (() => void) => {
  const listening = new AbortController()
  const options = { capture: true, signal: listening.signal }
  let input = { at: -Infinity, isTab: false }
  let taken = { at: -Infinity, times: 0 }
  let holder = document.activeElement

  // The page cannot see a press on the frame. `userActivation` only says that there was a recent press somewhere.
  const isInvited = (): boolean =>
    performance.now() - input.at < causedWithinMs ? input.isTab : navigator.userActivation.isActive

  const check = (): void => {
    if (document.activeElement !== frame || isInvited()) return
    const at = performance.now()
    taken = { at, times: at - taken.at < tolerated.pauseMs ? taken.times + 1 : 1 }
    if (holder instanceof HTMLElement && holder.isConnected && holder !== document.body)
      holder.focus({ preventScroll: true })
    else frame.blur()
    if (taken.times >= tolerated.times) onPersistence()
  }

  addEventListener("keydown", ({ key }) => (input = { at: performance.now(), isTab: key === "Tab" }), options)
  addEventListener("pointerdown", () => (input = { at: performance.now(), isTab: false }), options)
  addEventListener("focusin", () => (holder = document.activeElement), options)
  addEventListener("blur", () => setTimeout(check), { signal: listening.signal })
  return () => listening.abort()
}
