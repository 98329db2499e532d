import * as Effect from "effect/Effect"
import type { ReactNode } from "react"
import type { MessageItem } from "../../../layers/shared/view/items.js"
import { restoreFocus } from "../state/browser.js"
import { useAction } from "../state/requests.js"
import { Icon } from "../ui/Icon.js"
import { Trouble } from "../ui/parts.js"
import { Said } from "./Entry.js"

interface QueueProps {
  readonly id: string
  readonly messages: ReadonlyArray<MessageItem>
  readonly running: boolean
}

const tooLate = { _tag: "TooLate", message: "That message could not be removed: the agent already has it." }

/** The messages that the agent has not been given yet. */
export const Queue = ({ id, messages, running }: QueueProps): ReactNode => {
  const { run, busy, problem } = useAction()
  const shown = messages.filter(({ message }) => message.source.kind !== "plugin")
  const remove = (key: string): void =>
    run(
      (api) =>
        Effect.filterOrFail(
          api.sessions.removeQueued({ path: { id, key } }),
          ({ removed }) => removed,
          () => tooLate
        ),
      restoreFocus
    )
  return (
    <>
      {shown.map(({ key, message, state }) => (
        <div key={key} className="queued">
          <Said message={message} label={state === "queued" ? "Queued" : "Steering: for the next step"} />
          <button
            className="quiet"
            aria-label="Remove from the queue"
            title="Remove from the queue"
            disabled={busy}
            onClick={() => remove(message.id)}
          >
            <Icon name="close" />
          </button>
        </div>
      ))}
      {shown.length > 0 && !running && (
        <button
          className="earlier"
          disabled={busy}
          onClick={() => run((api) => api.sessions.startQueue({ path: { id } }), restoreFocus)}
        >
          Send what waits
        </button>
      )}
      {running || shown.length > 0 ? <Trouble problem={problem} /> : null}
    </>
  )
}
