import { type ReactNode, useLayoutEffect, useRef, useState } from "react"
import { Icon } from "../ui/Icon.js"
import { Entry } from "./Entry.js"
import type { Item } from "../../../layers/shared/view/items.js"

/** Only this many entries are drawn until more are asked for, so a long session is as quick as a short one. */
const windowSize = 120
const nearEndPx = 60

interface TimelineProps {
  readonly items: ReadonlyArray<Item>
  readonly before: ReactNode
  readonly children: ReactNode
  /** False for a screen that is read from the top. */
  readonly follows: boolean
}

/** Follows the end of a transcript, unless the person has scrolled away from it. */
export const Timeline = ({ items, before, children, follows }: TimelineProps): ReactNode => {
  const scroller = useRef<HTMLDivElement>(null)
  /** The first entry that is drawn. Set while the person reads back, so that nothing moves under them. */
  const [held, setHeld] = useState<number>()
  const start = held ?? Math.max(0, items.length - windowSize)
  const following = follows && held === undefined
  const lastTop = useRef(0)
  const keepFromEnd = useRef<number>(undefined)

  useLayoutEffect(() => {
    const element = scroller.current
    if (!following || !element?.firstElementChild) return
    const observer = new ResizeObserver(() => {
      element.scrollTop = element.scrollHeight
      lastTop.current = element.scrollTop
    })
    for (const part of [element, element.firstElementChild]) observer.observe(part)
    return () => observer.disconnect()
  }, [following])

  useLayoutEffect(() => {
    const element = scroller.current
    if (element && keepFromEnd.current !== undefined) element.scrollTop = element.scrollHeight - keepFromEnd.current
    keepFromEnd.current = undefined
  }, [start])

  const scrolled = ({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void => {
    if (scrollHeight - scrollTop - clientHeight < nearEndPx) setHeld(undefined)
    else if (scrollTop < lastTop.current) setHeld(start)
    lastTop.current = scrollTop
  }

  const showEarlier = (): void => {
    keepFromEnd.current = scroller.current ? scroller.current.scrollHeight - scroller.current.scrollTop : undefined
    setHeld(Math.max(0, start - 2 * windowSize))
  }

  return (
    <div className="timeline">
      <div className="scroll" tabIndex={0} ref={scroller} onScroll={(event) => scrolled(event.currentTarget)}>
        <div className="column entries">
          {before}
          {start > 0 && (
            <button className="earlier" onClick={showEarlier}>
              Show earlier ({start.toLocaleString("en-US")} more)
            </button>
          )}
          <div className="entries" role="log" aria-label="Transcript">
            {items.slice(start).map((item) => (
              <Entry key={item.key} item={item} />
            ))}
          </div>
          {children}
        </div>
      </div>
      {follows && !following && (
        <button className="to-end" onClick={() => setHeld(undefined)}>
          <Icon name="down" /> Latest
        </button>
      )}
    </div>
  )
}
