import * as fs from "node:fs"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { describeParseError } from "../../../services/decoding.js"
import { moduleFiles } from "../../../layers/presets/localModules.js"
import { Snapshot } from "../../../layers/presets/Snapshot.js"
import { decodeDocument, OneOrMany } from "../../../layers/shared/config/decodeDocument.js"
import { importModule } from "../../../layers/shared/config/importModule.js"
import type { FieldPath, YamlDocument } from "../../../layers/shared/config/yamlFile.js"
import { Name, RuleShape } from "../../../layers/webhooks/rules/ask.js"
import { pathPattern, templateFault, valueAt } from "../../../layers/webhooks/rules/payload.js"
import { Choices } from "../../../layers/webhooks/rules/request.js"
import * as WebhookRule from "../../../layers/webhooks/WebhookRule.js"
import type { ConfigError } from "../../../services/ConfigError.js"
import { defaultLimits } from "../../../services/Limits.js"
import type { Rule } from "../../../services/Webhooks.js"
import { resolvePath } from "../paths.js"
import { Kind } from "./profileSources.js"

export interface ProfileRule {
  readonly rule: Rule
  /** Its module and what that imports by path, which no session may change. */
  readonly files: ReadonlyArray<string>
  /** A fault in the rule's field at this path, placed in the profile as nearly as it can be. */
  readonly fault: (at: FieldPath, problem: string) => ConfigError
}

const Texts = Schema.optional(OneOrMany(Schema.NonEmptyString))

const Template = Schema.String.pipe(Schema.filter((text) => templateFault(text)?.replace(/\.$/, "")))

/** A bare number is seconds, as in `--answer-timeout`. */
const Timeout = Schema.transform(Schema.Unknown, Choices.fields.answerTimeout.from, {
  strict: false,
  decode: (given) => (/^\d+$/.test(String(given)) ? Number(given) * 1000 : given),
  encode: (timeout) => timeout
})

const Filled = Template.pipe(Schema.filter((text) => text.trim() !== "" || "Must not be blank"))

export const SessionEntry = Schema.Struct({
  ...Choices.fields,
  workspace: Schema.NonEmptyString,
  rules: Schema.optional(Schema.Struct({ allow: Texts, ask: Texts, deny: Texts })),
  answerTimeout: Schema.optional(Timeout),
  title: Schema.optional(Template),
  prompt: Filled
})

const TemplateEntry = Schema.Struct({
  id: Name,
  kind: Kind,
  source: Schema.optional(Name),
  bots: Schema.optional(Schema.Boolean),
  when: Schema.optional(Schema.Unknown),
  thread: Schema.optional(Filled),
  session: SessionEntry
})

const isValues = Schema.is(
  Schema.NonEmptyArray(Schema.Union(Schema.String, Schema.Number, Schema.Boolean, Schema.Null))
)

/** Reads `when` from the raw document, since decoding drops a key with no value and the rule would then match more. */
const conditionsOf = (
  written: unknown,
  kind: string,
  fault: ProfileRule["fault"]
): Effect.Effect<WebhookRule.Conditions, ConfigError> =>
  Effect.gen(function* () {
    if (written === undefined) return {}
    if (!Predicate.isRecord(written)) return yield* fault(["when"], "Expected a map, such as { event: issues }.")
    const conditions = yield* Effect.forEach(Object.entries(written), ([key, value]) => {
      const refuse = (problem: string): ConfigError => fault(["when", key], problem)
      const values = [value].flat()
      if (!pathPattern.test(key)) return refuse("This is not a payload path. Write one like issue.user.login.")
      if (value === null) return refuse("This has no value. To match a field that is null or absent, write [null].")
      if (!isValues(values)) return refuse("Expected a value or a list of values. Write a nested field as a.b.")
      if (key === "event" && kind === "github" && !values.every((name) => /^[a-z0-9_]+$/.test(String(name)))) {
        return refuse("Expected GitHub's name for an event, such as pull_request. Its action goes in `action`.")
      }
      return Effect.succeed([key, values] as const)
    })
    return Object.fromEntries(conditions)
  })

/** With its workspace made absolute. */
export const sessionOf = (
  session: typeof SessionEntry.Type,
  document: YamlDocument,
  fault: ProfileRule["fault"]
): Effect.Effect<WebhookRule.Template["session"], ConfigError> => {
  const { title: _title, prompt: _prompt, ...choices } = session
  const [key] = Object.entries(choices).find(([, value]) => /\{\{[^"]*\}\}/.test(JSON.stringify(value))) ?? []
  return key === undefined
    ? Effect.succeed({ ...session, workspace: resolvePath(session.workspace, path.dirname(document.file)) })
    : fault(["session", key], "A payload cannot choose this. Only title and prompt are templates.")
}

const fromTemplate = Effect.fnUntraced(function* (document: YamlDocument, at: FieldPath, written: unknown) {
  const fault: ProfileRule["fault"] = (more, problem) => document.errorAt([...at, ...more], problem)
  const entry = yield* decodeDocument(TemplateEntry, document, at)
  const session = yield* sessionOf(entry.session, document, fault)
  const when = yield* conditionsOf(valueAt(written, "when"), entry.kind, fault)
  return [{ rule: WebhookRule.fromTemplate({ ...entry, when, session }), files: [], fault }]
})

const checkShape = Schema.validateEither(RuleShape, { onExcessProperty: "error" })

/** What a rule's `run` returns is checked at each call. */
const isRule = (value: unknown): value is Rule => Either.isRight(checkShape(value))

const fromModule = Effect.fnUntraced(function* (document: YamlDocument, at: FieldPath) {
  const { module } = yield* decodeDocument(Schema.Struct({ module: Schema.NonEmptyString }), document, at)
  const file = resolvePath(module, path.dirname(document.file))
  const refuse = (problem: string): ConfigError => document.errorAt([...at, "module"], problem)
  if (!fs.existsSync(file)) return yield* refuse(`There is no file ${file}.`)
  const exports = yield* Effect.mapError(importModule(file), ({ message }) => refuse(message))
  const imported = moduleFiles(file, new Snapshot(), defaultLimits.configFileBytes)
  const files = yield* Effect.orElseSucceed(imported, () => [file])

  const exported = [exports["default"]].flat()
  return yield* Effect.forEach(exported.length === 0 ? [undefined] : exported, (rule) => {
    if (isRule(rule)) {
      const fault: ProfileRule["fault"] = (more, problem) =>
        refuse(`rule "${rule.id}", ${String(more.at(-1))}: ${problem}`)
      return Effect.succeed<ProfileRule>({ rule, files, fault })
    }
    const why = Either.match(checkShape(rule), { onLeft: describeParseError, onRight: () => "" })
    const hint = Predicate.isRecord(rule) ? ` ${why}` : ""
    return refuse(`The default export of ${file} must be a rule, { id, kind, run }, or a list of rules.${hint}`)
  })
})

export const loadRules = (document: YamlDocument): Effect.Effect<ReadonlyArray<ProfileRule>, ConfigError> => {
  const written = valueAt(document.value, "webhooks.rules")
  return Effect.forEach(Array.isArray(written) ? written : [], (entry: unknown, index) => {
    const at = ["webhooks", "rules", index]
    return Predicate.hasProperty(entry, "module") ? fromModule(document, at) : fromTemplate(document, at, entry)
  }).pipe(Effect.map((rules) => rules.flat()))
}
