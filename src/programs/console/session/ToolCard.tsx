import * as Schema from "effect/Schema"
import type { ReactNode } from "react"
import { printable, verbatim } from "../../../layers/shared/text/printable.js"
import { JsonObject, textOf } from "../../../services/Message.js"
import { sessionLink } from "../state/browser.js"
import { Output } from "../ui/Output.js"
import { Badge, Fold, type Tone } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { Code, Diff, Markdown } from "../ui/text.js"
import type { CallItem, CallState } from "../../../layers/shared/view/items.js"

const textIn = (meta: JsonObject | undefined, key: string): string | undefined =>
  typeof meta?.[key] === "string" ? meta[key] : undefined

const states: Readonly<Record<CallState, readonly [Tone, string] | undefined>> = {
  pending: ["busy", "starting"],
  waiting: ["warn", "waiting"],
  running: ["busy", "running"],
  completed: undefined,
  failed: ["bad", "failed"],
  denied: ["bad", "denied"],
  rejected: ["bad", "rejected"],
  expired: ["warn", "expired"],
  unanswered: ["bad", "nobody answered"],
  cancelled: ["plain", "cancelled"],
  interrupted: ["warn", "interrupted"]
}

const statusOf = ({ state, request, result }: CallItem): readonly [Tone, string] | undefined => {
  if (state === "waiting" && request?.waiting.kind === "approval") return ["warn", "needs approval"]
  const exitCode = result?.meta?.["exitCode"]
  if (typeof exitCode === "number" && exitCode !== 0) return ["bad", `exit ${exitCode}`]
  return state === "completed" && request?.resolution?.outcome === "allowed-once" ? ["good", "approved"] : states[state]
}

/** Each string on its own lines, as it would be read, and not as JSON spells it. */
const spell = (value: unknown, name: string): Array<readonly [name: string, text: string]> => {
  if (typeof value === "string") return [[name, value]]
  if (!Schema.is(JsonObject)(value)) return [[name, JSON.stringify(value, null, 2)]]
  const fields = Object.entries(value)
  if (fields.length === 0 && name !== "") return [[name, "{}"]]
  return fields.flatMap(([key, field]) => spell(field, name === "" ? key : `${name}.${key}`))
}

export const Arguments = ({ value }: { readonly value: unknown }): ReactNode => (
  <dl className="arguments">
    {spell(value, "").map(([name, text], index) => (
      <div key={index}>
        <dt>{printable(name)}</dt>
        <dd>
          <Code text={verbatim(text)} />
        </dd>
      </div>
    ))}
  </dl>
)

const Details = ({ item }: { readonly item: CallItem }): ReactNode => {
  const { result, rewritten } = item
  const output = result && textOf(result.content)
  return (
    <>
      {rewritten && <p className="muted">A plugin or hook changed the arguments to these.</p>}
      <Arguments value={item.arguments ?? { arguments: item.rawArguments }} />
      {output && <Code text={output} />}
    </>
  )
}

/** Folded, but for what a person came to see: a diff, an image, a subagent's answer. */
export const ToolCard = ({ item }: { readonly item: CallItem }): ReactNode => {
  const { name, title, caller, result } = item
  const status = statusOf(item)
  const diff = textIn(result?.meta, "diff")
  const subagent = textIn(result?.meta, "sessionId")
  const summary = (
    <>
      <span className="tool-name">{name}</span>
      <span className="gist">{printable(title)}</span>
      {caller && <Badge>by {caller}</Badge>}
      {status && <Badge tone={status[0]}>{status[1]}</Badge>}
    </>
  )
  return (
    <div className="tool">
      <Fold summary={summary}>
        <Details item={item} />
      </Fold>
      {item.output !== "" && <Output text={item.output} />}
      {diff && <Diff text={diff} />}
      {result?.content.map(
        (block, index) => block.type === "image" && <Picture key={index} image={block.attachment} />
      )}
      {subagent && result && (
        <div className="subagent">
          <Markdown text={textOf(result.content)} />
          <a href={sessionLink(subagent)}>Open the subagent’s session</a>
        </div>
      )}
    </div>
  )
}
