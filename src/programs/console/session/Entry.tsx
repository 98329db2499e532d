import { memo, type ReactNode } from "react"
import { textOf, type UserMessage } from "../../../services/Message.js"
import type { TurnEndReason } from "../../../services/SessionEvent.js"
import { RunCard } from "../plugins/RunCard.js"
import { Badge, Contained, Fold, type Tone } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { Code, Markdown } from "../ui/text.js"
import type { Item, ItemOf } from "../../../layers/shared/view/items.js"
import { typedText } from "./drafts.js"
import { PastRequest, saysMoreThanItsCall } from "./PastRequest.js"
import { ToolCard } from "./ToolCard.js"

const senders: Readonly<Record<string, string>> = {
  user: "",
  webhook: "From a webhook",
  delegation: "From the parent agent"
}

export const Said = ({ message, label }: { readonly message: UserMessage; readonly label: string }): ReactNode => (
  <div className="said">
    {label && <span className="label">{label}</span>}
    <p className="plain-text">{typedText(message)}</p>
    {message.content.map((block, index) => block.type === "image" && <Picture key={index} image={block.attachment} />)}
  </div>
)

const Aside = ({ name, text }: { readonly name: string; readonly text: string }): ReactNode => (
  <Fold
    className="aside"
    summary={
      <>
        <span>{name}</span>
        <span className="gist">{text.slice(0, 200)}</span>
      </>
    }
  >
    <p className="plain-text">{text}</p>
  </Fold>
)

const hookTones: Readonly<Record<string, Tone>> = { allow: "good", ask: "warn", deny: "bad", stop: "bad", error: "bad" }

const Hook = ({ item: { hook, result, interrupted } }: { readonly item: ItemOf<"hook"> }): ReactNode => (
  <Fold
    className="aside"
    summary={
      <>
        <span>{hook.point} hook</span>
        <span className="gist">{result?.stderrSummary ?? hook.statusMessage ?? hook.label}</span>
        {result && <Badge tone={hookTones[result.decision] ?? "plain"}>{result.decision}</Badge>}
        {!result && <Badge tone={interrupted ? "warn" : "busy"}>{interrupted ? "interrupted" : "running"}</Badge>}
      </>
    }
  >
    <p>
      {hook.label}, from {hook.source}.{result && ` It took ${Math.round(result.durationMs)} ms.`}
      {result?.exitCode !== undefined && ` Exit code ${result.exitCode}.`}
    </p>
    {result?.stderrSummary && <Code text={result.stderrSummary} />}
  </Fold>
)

const endings: Readonly<Record<Exclude<TurnEndReason["kind"], "completed">, string>> = {
  aborted: "The turn was stopped.",
  blocked: "The turn was blocked.",
  error: "The turn failed.",
  interrupted: "The server stopped during this turn.",
  "max-steps": "The turn reached its step limit. Send a message to go on.",
  "max-tokens": "The answer was cut at the model's output limit.",
  "token-budget": "The turn used up its token budget. Send a message to go on."
}

const describeEnd = (reason: TurnEndReason): string | undefined => {
  if (reason.kind === "completed") return undefined
  if (reason.kind === "aborted") return reason.cause === "disposed" ? endings.interrupted : endings.aborted
  if (reason.kind === "token-budget" && reason.message) return reason.message
  return `${endings[reason.kind]} ${reason.message ?? ""}`.trim()
}

const endingOf = (reason: TurnEndReason): ReactNode =>
  reason.kind !== "completed" && (
    <p className={`callout ${reason.kind === "error" ? "bad" : "warn"}`}>{describeEnd(reason)}</p>
  )

const messageOf = ({ message, state, cause }: ItemOf<"message">): ReactNode => {
  const { source, content } = message
  const isSaid = Object.hasOwn(senders, source.kind)
  if (state !== "dropped") {
    return isSaid ? (
      <Said message={message} label={senders[source.kind] ?? ""} />
    ) : (
      <Aside name="To the model" text={textOf(content)} />
    )
  }
  return (
    isSaid && (
      <Aside
        name={cause === "withdrawn" ? "Removed from the queue" : "Not sent"}
        text={typedText(message) || "An image"}
      />
    )
  )
}

const contentOf = (item: Item): ReactNode => {
  switch (item.kind) {
    case "message":
      return messageOf(item)
    case "reply":
      return (
        <>
          {item.reasoning.trim() !== "" && <Aside name="Thinking" text={item.reasoning} />}
          {item.text.trim() !== "" && <Markdown text={item.text} />}
        </>
      )
    case "call":
      return <ToolCard item={item} />
    case "request":
      return <PastRequest item={item} />
    case "hook":
      return <Hook item={item} />
    case "plugin-run":
      return <RunCard item={item} />
    case "command":
      return (
        <div className="tool">
          <div className="tool-head">
            <span className="tool-name">{item.line}</span>
            {item.state === "running" && <Badge tone="busy">running</Badge>}
            {item.state === "failed" && <Badge tone="bad">failed</Badge>}
          </div>
          {item.text && <Code text={item.text} />}
        </div>
      )
    case "notice":
      return <p className={`callout ${item.level === "warning" ? "warn" : "plain"}`}>{item.text}</p>
    case "turn-end":
      return endingOf(item.reason)
    case "todos":
      return null
  }
}

export const isShown = (item: Item): boolean => {
  if (item.kind === "turn-end") return item.reason.kind !== "completed"
  if (item.kind === "reply") return /\S/.test(item.text) || /\S/.test(item.reasoning)
  if (item.kind === "message") return item.state !== "dropped" || Object.hasOwn(senders, item.message.source.kind)
  return item.kind === "request" ? saysMoreThanItsCall(item) : item.kind !== "todos"
}

export const Entry = memo(({ item }: { readonly item: Item }): ReactNode => (
  <div className={`entry entry-${item.kind}`}>
    <Contained>{contentOf(item)}</Contained>
  </div>
))
