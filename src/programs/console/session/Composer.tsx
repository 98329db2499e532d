import * as Effect from "effect/Effect"
import { type KeyboardEvent, type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import { maxImages } from "../../server/api/schemas.js"
import { go, sessionLink } from "../state/browser.js"
import { type ApiCall, useConnection } from "../state/connection.js"
import { useAction } from "../state/requests.js"
import { useKept } from "../state/useKept.js"
import { Icon } from "../ui/Icon.js"
import { Trouble } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { afterStop, draftOf, unconfirmed } from "./drafts.js"
import { sendDraft, type Sending, tooManyImages } from "./sendDraft.js"
import { type CommandSource, useSuggestions } from "./Suggestions.js"

interface ComposerProps {
  /** A session's id, or the request that makes the session when the first message is sent. */
  readonly to: string | ApiCall<SessionInfo>
  readonly commands: CommandSource
  readonly running?: boolean
}

export const Composer = ({ to, commands, running = false }: ComposerProps): ReactNode => {
  const id = typeof to === "string" ? to : undefined
  const connection = useConnection()
  const { kept } = connection
  const slot = draftOf(id)
  const [draft, change] = useKept(slot)
  const { text, images } = draft
  // All requests here share one action, so that the latest failure is the one shown.
  const { run, busy, problem, dismiss } = useAction()
  const [uploads, setUploads] = useState(0)
  const field = useRef<HTMLTextAreaElement>(null)
  const files = useRef<HTMLInputElement>(null)
  const ready = (text.trim() !== "" || images.length > 0) && uploads === 0

  const send = (sending: Sending): void => {
    field.current?.focus()
    if (!ready) return
    if (typeof to === "string") return run(() => sendDraft(connection, to, sending))
    if (busy) return
    run(to, ({ header }) => {
      kept.update(draftOf(header.id), () => ({ ...kept.get(slot), sendNow: true }))
      kept.clear(slot)
      go(sessionLink(header.id))
    })
  }

  const opened = useEffectEvent(() => {
    const cutOff = draft.sending.filter(({ page }) => page !== performance.timeOrigin)
    kept.update(slot, (now) => ({ ...unconfirmed(now, cutOff), sendNow: false }))
    if (draft.sendNow) send({ how: "prompt" })
  })
  useEffect(() => void opened(), [])

  const stop = (sessionId: string): void => {
    field.current?.focus()
    run(
      // After the messages that are on their way, so that it drops those too.
      (api) => connection.messages.withPermits(1)(api.sessions.stop({ path: { id: sessionId } })),
      ({ dropped }) => kept.update(slot, (now) => afterStop(now, dropped))
    )
  }

  const attach = (chosen: FileList | null): void => {
    const list = [...(chosen ?? [])]
    const room = Math.max(0, maxImages - images.length)
    const leftOut = {
      ...tooManyImages,
      message: `${tooManyImages.message} Left out: ${list
        .slice(room)
        .map(({ name }) => name)
        .join(", ")}.`
    }
    setUploads((count) => count + 1)
    run((api) =>
      Effect.validateAll(list.slice(0, room), (file) =>
        Effect.tryPromise(() => file.arrayBuffer()).pipe(
          Effect.flatMap((bytes) =>
            api.attachments.save({ payload: new Uint8Array(bytes), urlParams: { name: file.name } })
          ),
          Effect.mapBoth({
            onSuccess: (image) => kept.update(slot, (now) => ({ ...now, images: [...now.images, image] })),
            onFailure: ({ message }) => `${file.name} was not attached: ${message}`
          })
        )
      ).pipe(
        Effect.mapError((faults) => ({
          _tag: "NotAttached",
          message: [...faults, ...(list.length > room ? [leftOut.message] : [])].join("\n")
        })),
        Effect.zipRight(list.length > room ? Effect.fail(leftOut) : Effect.void),
        Effect.ensuring(Effect.sync(() => setUploads((count) => count - 1)))
      )
    )
  }

  const type = (typed: string): void => {
    change(typed === "" && images.length === 0 ? { text: "", unconfirmed: [] } : { text: typed })
    dismiss()
    field.current?.focus()
  }
  const suggestions = useSuggestions(commands, text, type)

  const pressed = (event: KeyboardEvent): void => {
    if (event.nativeEvent.isComposing) return
    if (suggestions.press(event)) return event.preventDefault()
    if (event.key !== "Enter" || event.shiftKey) return
    event.preventDefault()
    send({ how: running && !event.altKey ? "steer" : "prompt" })
  }

  return (
    <div className="composer">
      {draft.unconfirmed.length > 0 && (problem === undefined || problem._tag === "Unreachable") ? (
        <p className="callout warn" role="alert">
          The server did not confirm this message. Send it again as it is, and it is delivered once.
        </p>
      ) : (
        <Trouble problem={problem} />
      )}
      {problem?.code === "unknown-command" && (
        <button onClick={() => send({ how: running ? "steer" : "prompt", asText: true })}>Send it as a message</button>
      )}
      {suggestions.list}
      <div className="composer-box">
        {images.length > 0 && (
          <div className="row thumbnails">
            {images.map((image, index) => (
              <span key={`${index} ${image.attachmentId}`}>
                <Picture image={image} />
                <button
                  aria-label={`Remove ${image.name ?? "the image"}`}
                  onClick={() => (change({ images: images.toSpliced(index, 1) }), dismiss())}
                >
                  <Icon name="close" />
                </button>
              </span>
            ))}
          </div>
        )}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder={running ? "Steer the agent, or queue a message…" : "Message the agent, or / for commands…"}
          aria-activedescendant={suggestions.active}
          rows={1}
          autoFocus={matchMedia("(hover: hover)").matches}
          value={text}
          onChange={(event) => type(event.target.value)}
          onKeyDown={pressed}
          onPaste={({ clipboardData }) => clipboardData.files.length > 0 && attach(clipboardData.files)}
        />
        <div className="row">
          <input
            ref={files}
            type="file"
            hidden
            multiple
            accept="image/png,image/jpeg,image/gif,image/webp"
            onChange={({ target }) => {
              attach(target.files)
              target.value = ""
            }}
          />
          <button
            className="quiet"
            aria-label="Attach images"
            title="Attach images"
            onClick={() => files.current?.click()}
          >
            <Icon name="image" />
          </button>
          <span className="spacer" />
          {running && id !== undefined && (
            <>
              <button onClick={() => stop(id)}>Stop</button>
              <button disabled={!ready} title="For the next turn (Alt+Enter)" onClick={() => send({ how: "prompt" })}>
                Queue
              </button>
            </>
          )}
          <button className="primary" disabled={!ready} onClick={() => send({ how: running ? "steer" : "prompt" })}>
            {running ? "Steer" : "Send"}
          </button>
        </div>
      </div>
    </div>
  )
}
