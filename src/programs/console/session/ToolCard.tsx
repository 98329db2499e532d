import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { ReactNode } from "react"
import { printable, verbatim } from "../../../layers/shared/text/printable.js"
import { JsonObject, textOf } from "../../../services/Message.js"
import { describeCall } from "../../cli/render/describe.js"
import { sessionLink } from "../state/browser.js"
import { Badge, Fold, type Tone } from "../ui/parts.js"
import { Picture } from "../ui/Picture.js"
import { Code, Diff, Markdown } from "../ui/text.js"
import type { ItemOf } from "./items.js"

const parseArguments = Schema.decodeUnknownOption(Schema.parseJson(JsonObject))

const textIn = (meta: JsonObject | undefined, key: string): string | undefined =>
  typeof meta?.[key] === "string" ? meta[key] : undefined

/** The most telling argument, else the plain ones. */
const gistOf = (json: string): string => {
  const telling = describeCall("", json, 200)
  const args = telling.startsWith("{") ? Option.getOrUndefined(parseArguments(json)) : undefined
  if (args === undefined) return telling
  const plain = Object.entries(args).filter(([, value]) => typeof value !== "object")
  return plain
    .map(([name, value]) => `${name}: ${value}`)
    .join(", ")
    .slice(0, 200)
}

const statusOf = ({ approval, result }: ItemOf<"tool">): readonly [Tone, string] | undefined => {
  if (approval === "asked") return ["warn", "needs approval"]
  if (approval === "rejected") return ["bad", "rejected"]
  if (approval === "unavailable") return ["bad", "nobody answered"]
  if (result === undefined) return ["busy", "running"]
  const exitCode = result.meta?.["exitCode"]
  if (typeof exitCode === "number" && exitCode !== 0) return ["bad", `exit ${exitCode}`]
  if (result.message.isError) return ["bad", "failed"]
  return approval === "allowed-once" ? ["good", "approved"] : undefined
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

const Details = ({ item: { call, result, rewritten } }: { readonly item: ItemOf<"tool"> }): ReactNode => {
  const output = result && textOf(result.message.content)
  return (
    <>
      {rewritten && <p className="muted">A plugin or hook changed the arguments to these.</p>}
      <Arguments value={Option.getOrElse(parseArguments(call.arguments), () => ({ arguments: call.arguments }))} />
      {output && <Code text={output} />}
    </>
  )
}

/** Folded, but for what a person came to see: a diff, an image, a subagent's answer. */
export const ToolCard = ({ item }: { readonly item: ItemOf<"tool"> }): ReactNode => {
  const { call, result } = item
  const status = statusOf(item)
  const diff = textIn(result?.meta, "diff")
  const subagent = textIn(result?.meta, "sessionId")
  const summary = (
    <>
      <span className="tool-name">{call.name}</span>
      <span className="gist">{printable(gistOf(call.arguments))}</span>
      {call.caller && <Badge>by {call.caller}</Badge>}
      {status && <Badge tone={status[0]}>{status[1]}</Badge>}
    </>
  )
  return (
    <div className="tool">
      <Fold summary={summary}>
        <Details item={item} />
      </Fold>
      {diff && <Diff text={diff} />}
      {result?.message.content.map(
        (block, index) => block.type === "image" && <Picture key={index} image={block.attachment} />
      )}
      {subagent && result && (
        <div className="subagent">
          <Markdown text={textOf(result.message.content)} />
          <a href={sessionLink(subagent)}>Open the subagent’s session</a>
        </div>
      )}
    </div>
  )
}
