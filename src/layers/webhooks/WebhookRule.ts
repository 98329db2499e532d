import * as Effect from "effect/Effect"
import type { PromptPart, Rule, SessionChoices } from "../../services/Webhooks.js"
import { log } from "./log.js"
import { type Conditions, fill, fillPlain, matches, partOf, pathsIn, threadOf, valueAt } from "./rules/payload.js"

export type { Conditions }

/** Gives `run` the event type of its kind. */
export const make = <const Kind extends string, R = never>(rule: Rule<Kind, R>): Rule<Kind, R> => rule

/** A template literal whose values are marked as outside text: ``prompt`Triage ${title}` ``. */
export const prompt = (words: TemplateStringsArray, ...values: ReadonlyArray<unknown>): ReadonlyArray<PromptPart> =>
  words.flatMap((own, index) => (index < values.length ? [own, partOf(values[index])] : [own]))

export interface Template<Kind extends string = string> extends Pick<Rule<Kind>, "id" | "kind" | "source" | "bots"> {
  /** All must hold. Without any, every delivery matches. */
  readonly when?: Conditions | undefined
  /**
   * A template. Deliveries with the same value go to one session. A delivery that lacks a field gets its own session.
   */
  readonly thread?: string | undefined
  /** Here only `title` and `prompt` are templates, in which `{{issue.title}}` stands for that part of the payload. */
  readonly session: SessionChoices & { readonly title?: string | undefined; readonly prompt: string }
}

const namesBot = (when: Conditions): boolean =>
  [when["sender.type"]].flat().includes("Bot") ||
  [when["sender.login"]].flat().some((login) => String(login).endsWith("[bot]"))

/** The rule that a profile's `when` and `session` describe. Conditions that name a bot as the sender ask for bots. */
export const fromTemplate = <const Kind extends string>(template: Template<Kind>): Rule<Kind> => {
  const { id, kind, source, thread, when = {}, bots = namesBot(when) } = template
  const { title = "", prompt, ...choices } = template.session
  const paths = [title, prompt].flatMap(pathsIn)
  return {
    id,
    kind,
    source,
    bots,
    declares: choices,
    run: ({ event, deliveryId }) => {
      if (!matches(when, event)) return undefined
      const request = {
        ...choices,
        title: fillPlain(title, event.payload),
        ...(thread !== undefined && { thread: threadOf(thread, event.payload) }),
        prompt: fill(prompt, event.payload)
      }
      const missing = paths.filter((path) => valueAt(event.payload, path) === undefined)
      if (missing.length === 0) return request
      const fields = { delivery: deliveryId, rule: id, paths: missing.join(" ") }
      return Effect.as(log("Warning", "template paths left empty", fields), request)
    }
  }
}
