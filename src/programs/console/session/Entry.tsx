import { memo, type ReactNode } from "react"
import { textOf, type UserMessage } from "../../../services/Message.js"
import { RunCard } from "../plugins/RunCard.js"
import { Badge, Contained, Fold, type Tone } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { Code, Markdown } from "../ui/text.js"
import type { Item, ItemOf } from "./items.js"
import { ToolCard } from "./ToolCard.js"

const senders: Readonly<Record<string, string>> = {
  user: "",
  webhook: "From a webhook",
  delegation: "From the parent agent"
}

export const Said = ({ message, label }: { readonly message: UserMessage; readonly label: string }): ReactNode => (
  <div className="said">
    {label && <span className="label">{label}</span>}
    <p className="plain-text">{textOf(message.content)}</p>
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

const Hook = ({ item: { hook, result } }: { readonly item: ItemOf<"hook"> }): ReactNode => (
  <Fold
    className="aside"
    summary={
      <>
        <span>{hook.point} hook</span>
        <span className="gist">{result?.stderrSummary ?? hook.statusMessage ?? hook.label}</span>
        <Badge tone={result ? (hookTones[result.decision] ?? "plain") : "busy"}>{result?.decision ?? "running"}</Badge>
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

const contentOf = (item: Item): ReactNode => {
  switch (item.kind) {
    case "message": {
      const { source, content } = item.message
      if (Object.hasOwn(senders, source.kind)) return <Said message={item.message} label={senders[source.kind] ?? ""} />
      return <Aside name="To the model" text={textOf(content)} />
    }
    case "text":
      return <Markdown text={item.text} />
    case "reasoning":
      return <Aside name="Thinking" text={item.text} />
    case "tool":
      return <ToolCard item={item} />
    case "hook":
      return <Hook item={item} />
    case "run":
      return <RunCard item={item} />
    case "command":
      return (
        <div className="tool">
          <div className="tool-head">
            <span className="tool-name">{item.line}</span>
            {item.result === undefined && <Badge tone="busy">running</Badge>}
            {item.result?.kind === "error" && <Badge tone="bad">failed</Badge>}
          </div>
          {item.result?.text && <Code text={item.result.text} />}
        </div>
      )
    case "note":
      return <p className={`callout ${item.tone}`}>{item.text}</p>
  }
}

export const Entry = memo(({ item }: { readonly item: Item }): ReactNode => (
  <div className={`entry entry-${item.kind}`}>
    <Contained>{contentOf(item)}</Contained>
  </div>
))
