import { useChat } from "@ai-sdk/react"
import { DefaultChatTransport, getToolName, isToolUIPart, type UIMessage } from "ai"
import { createRoot } from "react-dom/client"

type Message = UIMessage<{ status: string }>

const id = "support"

const transport = new DefaultChatTransport<Message>({
  // The server has the rest.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId }) => ({
    body: { id, trigger, messageId, messages: messages.slice(-1) }
  })
})

const Chat = ({ stored }: { stored: Array<Message> }) => {
  const chat = useChat({ id, transport, messages: stored, resume: true })
  const isWaiting = chat.messages.at(-1)?.metadata?.status === "waiting"
  const isBusy = chat.status === "submitted" || chat.status === "streaming"

  const answer = async (approvalId: string, approved: boolean) => {
    await chat.addToolApprovalResponse({ id: approvalId, approved })
    await chat.sendMessage()
  }

  // `chat.stop` only stops listening. This ends the turn, and then reads how it ended.
  const stop = async () => {
    await fetch(`/api/chat/${id}/stream`, { method: "DELETE" })
    if (!isBusy) await chat.resumeStream()
  }

  const show = (part: Message["parts"][number], key: number) => {
    if (part.type === "text") return part.providerMetadata?.bridle?.discarded ? null : <p key={key}>{part.text}</p>
    if (!isToolUIPart(part)) return null
    return (
      <p key={key}>
        <code>{`${getToolName(part)} ${JSON.stringify(part.input)}`}</code>{" "}
        {part.state === "approval-requested" ? (
          <>
            <button onClick={() => answer(part.approval.id, true)}>Confirm</button>
            <button onClick={() => answer(part.approval.id, false)}>Decline</button>
          </>
        ) : (
          <small>{part.state}</small>
        )}
      </p>
    )
  }

  return (
    <>
      {chat.messages.map((message) => (
        <article key={message.id}>
          <b>{message.role === "user" ? "You" : "Shop"}</b>
          {message.parts.map(show)}
          {message.metadata?.status === "aborted" && <small>Stopped.</small>}
          {message.metadata?.status === "interrupted" && <small>The server went down during this reply.</small>}
        </article>
      ))}
      {isWaiting && (
        <p>
          Waiting for approval. <button onClick={() => chat.resumeStream()}>Refresh</button>
        </p>
      )}
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form action={(form) => void chat.sendMessage({ text: String(form.get("text")) })}>
        <input name="text" aria-label="Message" required />
        <button disabled={isBusy || isWaiting}>Send</button>
        <button type="button" disabled={!isBusy && !isWaiting} onClick={stop}>
          Stop
        </button>
      </form>
    </>
  )
}

const stored: Array<Message> = await (await fetch(`/api/chat/${id}`)).json()
createRoot(document.body.appendChild(document.createElement("main"))).render(<Chat stored={stored} />)
