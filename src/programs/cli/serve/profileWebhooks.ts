import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { decodeDocument } from "../../../layers/shared/config/decodeDocument.js"
import { didYouMean } from "../../../layers/shared/text/suggest.js"
import { type Options, Tuning } from "../../../layers/webhooks/options.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import type { Profile } from "../profile.js"
import { loadRules, type ProfileRule } from "./profileRules.js"
import { loadSources, type ProfileSource, SourceEntry } from "./profileSources.js"

export interface ProfileWebhooks {
  readonly options: Options
  readonly sources: ReadonlyArray<ProfileSource>
  readonly rules: ReadonlyArray<ProfileRule>
}

const Section = Schema.Struct({
  ...Tuning.fields,
  sources: Schema.optional(Schema.Array(SourceEntry)),
  rules: Schema.optional(Schema.Array(Schema.Unknown))
})

/** The profile's `webhooks` section. It runs the modules that the rules name. */
export const loadWebhooks = ({ document }: Profile): Effect.Effect<ProfileWebhooks, ConfigError> =>
  Effect.gen(function* () {
    if (document === undefined) return { options: {}, sources: [], rules: [] }
    const { sources: entries = [], rules: _, ...options } = yield* decodeDocument(Section, document, ["webhooks"])
    const sources = yield* loadSources(document, entries)
    const rules = yield* loadRules(document)

    const ids = new Set<string>()
    for (const { rule, fault } of rules) {
      if (ids.has(rule.id)) return yield* fault(["id"], `Two rules have the id "${rule.id}".`)
      ids.add(rule.id)
      const names = sources.filter(({ kind }) => kind === rule.kind).map(({ name }) => name)
      if (names.length === 0)
        return yield* fault(["kind"], `No source is of kind "${rule.kind}". Add one to webhooks.sources.`)
      if (rule.source !== undefined && !names.includes(rule.source)) {
        const hint = didYouMean(rule.source, names) || ` There are: ${names.join(", ")}.`
        return yield* fault(["source"], `No ${rule.kind} source is named "${rule.source}".${hint}`)
      }
    }
    return { options, sources, rules }
  })
