import * as Effect from "effect/Effect"
import { type KeyboardEvent, type ReactNode, useEffect, useEffectEvent, useRef } from "react"
import { clearInfo, exitInfo } from "../../../layers/plugins/commands/leaving.js"
import { parseCommand } from "../../../services/Command.js"
import type { SessionInfo } from "../../../services/SessionOperations.js"
import type { PromptBody } from "../../server/api/schemas.js"
import type { Request } from "../state/connection.js"
import { useAction, useResource } from "../state/requests.js"
import { Icon } from "../ui/Icon.js"
import { Trouble } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { noDraft, openWithDraft, takeSendRequest, useDraft } from "./drafts.js"

const terminalOnly = [clearInfo.name, exitInfo.name]

type How = "prompt" | "steer"

const deliver =
  (id: string, payload: PromptBody, how: How): Request<unknown> =>
  ({ sessions }) =>
    Effect.gen(function* () {
      const known = /^\/\S*[.A-Z]/.test(payload.text) ? (yield* sessions.commands({ path: { id } })).commands : []
      if (!parseCommand(payload.text, known) || payload.images?.length) return yield* sessions[how]({ path: { id }, payload })
      const { kind, text } = yield* sessions.command({ path: { id }, payload: { line: payload.text } })
      return kind === "blocked" ? yield* Effect.fail({ _tag: "Blocked", message: text }) : text
    })

const Suggestions = ({
  id,
  typed,
  pick
}: {
  readonly id: string
  readonly typed: string
  readonly pick: (text: string) => void
}): ReactNode => {
  const { value } = useResource((api) => api.sessions.commands({ path: { id } }))
  const matches =
    value?.commands.filter(({ name }) => `/${name}`.startsWith(typed) && !terminalOnly.includes(name)) ?? []
  return (
    matches.length > 0 && (
      <div className="suggestions" role="group" aria-label="Commands">
        {matches.map(({ name, hint, description }) => (
          <button key={name} type="button" onClick={() => pick(`/${name} `)}>
            <code>
              /{name} {hint}
            </code>
            <span className="gist">{description}</span>
          </button>
        ))}
      </div>
    )
  )
}

interface Props {
  /** A session's id, or the request that makes the session when the first message is sent. */
  readonly to: string | Request<SessionInfo>
  readonly running?: boolean
}

export const Composer = ({ to, running = false }: Props): ReactNode => {
  const id = typeof to === "string" ? to : undefined
  const [draft, change] = useDraft(id)
  const { text, images = [] } = draft
  const [sending, uploading, stopping] = [useAction(), useAction(), useAction()]
  const field = useRef<HTMLTextAreaElement>(null)
  const files = useRef<HTMLInputElement>(null)
  const ready = (text.trim() !== "" || images.length > 0) && !uploading.busy

  /** The field is free again at once, since a command can take as long as a turn. A failure puts the text back. */
  const send = (how: How): void => {
    if (!ready) return
    if (typeof to !== "string")
      return sending.busy ? undefined : sending.run(to, ({ header }) => openWithDraft(header.id, "send"))
    change(() => noDraft)
    const putBack = Effect.sync(() =>
      change((now) => (now.text === "" ? draft : { ...draft, text: `${text}\n${now.text}` }))
    )
    sending.run((api) => Effect.tapError(deliver(to, draft, how)(api), () => putBack))
  }

  const sendCarried = useEffectEvent(() => takeSendRequest(id) && send("prompt"))
  useEffect(() => void sendCarried(), [])

  const attach = (chosen: FileList | null): void => {
    const list = [...(chosen ?? [])]
    uploading.run((api) =>
      Effect.forEach(list, (file) =>
        Effect.promise(() => file.arrayBuffer()).pipe(
          Effect.flatMap((bytes) =>
            api.attachments.save({ payload: new Uint8Array(bytes), urlParams: { name: file.name } })
          ),
          Effect.map((image) => change((now) => ({ ...now, images: [...(now.images ?? []), image] })))
        )
      )
    )
  }

  const pressed = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return
    event.preventDefault()
    send(running && !event.altKey ? "steer" : "prompt")
  }

  const type = (typed: string): void => {
    change((now) => ({ ...now, text: typed }))
    field.current?.focus()
  }

  return (
    <div className="composer">
      <Trouble problem={sending.problem ?? uploading.problem ?? stopping.problem} />
      {id !== undefined && /^\/\S*$/.test(text) && <Suggestions id={id} typed={text} pick={type} />}
      <div className="composer-box">
        {images.length > 0 && (
          <div className="row thumbnails">
            {images.map((image, index) => (
              <span key={`${index} ${image.attachmentId}`}>
                <Picture image={image} />
                <button
                  aria-label={`Remove ${image.name ?? "the image"}`}
                  onClick={() => change((now) => ({ ...now, images: images.toSpliced(index, 1) }))}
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
              <button onClick={() => stopping.run((api) => api.sessions.cancel({ path: { id } }))}>Stop</button>
              <button disabled={!ready} title="For the next turn (Alt+Enter)" onClick={() => send("prompt")}>
                Queue
              </button>
            </>
          )}
          <button className="primary" disabled={!ready} onClick={() => send(running ? "steer" : "prompt")}>
            {running ? "Steer" : "Send"}
          </button>
        </div>
      </div>
    </div>
  )
}
