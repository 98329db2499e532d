/** What `bridle hooks` shows: the hooks that a session has, and what they make of a sample event. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { ConfigError } from "../../services/ConfigError.js"
import { HookInvoked, HookResult } from "../../services/HookRunner.js"
import type { JsonObject } from "../../services/Message.js"
import type { SessionHandle } from "../../services/Session.js"
import { type OpenError, Sessions } from "../../services/Sessions.js"
import { didYouMean } from "../shared/text/suggest.js"
import type { FileRule } from "./config/Loader.js"
import { merge } from "./merge.js"
import { type Hook, type HookOutcome, type NativeEvent, placeOf } from "./protocol.js"
import { type Sample, samplesOf } from "./samples.js"
import { Dispatcher, type Needs } from "./session/Dispatcher.js"
import { Engines } from "./session/Engines.js"
import { matching } from "./session/matching.js"

export const loadedIn = (
  session: SessionHandle
): Effect.Effect<{
  readonly hooks: ReadonlyArray<Hook>
  readonly rules: ReadonlyArray<FileRule>
  readonly searched: ReadonlyArray<string>
}> =>
  Effect.map(Engines, ({ find }) => {
    const all =
      find(session)
        ?.setsOf(session)
        .map(({ loaded }) => loaded) ?? []
    return {
      hooks: all.flatMap(({ hooks }) => hooks),
      rules: all.flatMap(({ rules }) => rules),
      searched: all.flatMap(({ texts }) => [...texts.keys()])
    }
  })

export interface Trial {
  /** By dialect, for those with a hook that matched. */
  readonly payloads: Readonly<Record<string, JsonObject>>
  /** Every hook of the event. One that did not match has no `result`. */
  readonly hooks: ReadonlyArray<{ readonly hook: Hook; readonly result: typeof HookResult.schema.Type | undefined }>
  readonly outcome: HookOutcome
}

const withSubject = (event: NativeEvent, subject: string | undefined): NativeEvent => {
  if (subject === undefined || event.subjects === undefined) return event
  const fields = Object.entries(event.fields).map(([key, value]) => [
    key,
    value === event.subjects?.[0] ? subject : value
  ])
  return { ...event, subjects: [subject], fields: Object.fromEntries(fields) }
}

/** Runs the session's hooks for one event, background ones too, and waits for them. Nothing is done with the outcome. */
export const tryEvent = (
  top: SessionHandle,
  name: string,
  sample: Sample
): Effect.Effect<Trial, ConfigError | OpenError, Needs | Sessions | Scope.Scope> =>
  Effect.gen(function* () {
    const samples = samplesOf(sample, top.workspace)
    const occurrence = samples.get(name)
    if (occurrence === undefined) {
      const names = [...samples.keys()]
      const problem = `No event here is called "${name}".${didYouMean(name, names)} The events are: ${names.join(", ")}.`
      return yield* new ConfigError({ problem })
    }
    const session = name.startsWith("Subagent") ? yield* (yield* Sessions).delegate(top) : top
    const payloads: Record<string, JsonObject> = {}
    const hooks: Array<Trial["hooks"][number]> = []
    const outcomes: Array<HookOutcome> = []

    const loaded = yield* loadedIn(top)
    const engine = (yield* Engines).find(top)
    if (engine !== undefined) {
      const dispatcher = new Dispatcher(engine.files)
      for (const dialect of new Set(loaded.hooks.map((hook) => hook.dialect))) {
        const own = loaded.hooks.filter((hook) => hook.dialect === dialect && hook.event === name)
        const native = dialect.present(occurrence, session).find((event) => event.name === name)
        const event = native && withSubject(native, sample.subject)
        const matched = event ? yield* matching(own, event, occurrence, session.workspace) : []
        const from = session.log.length
        if (event && matched.length > 0) {
          payloads[dialect.name] = yield* dispatcher.payload(dialect, event, session)
          outcomes.push(yield* dispatcher.fireEvent(engine.setsOf(top), dialect, event, session, occurrence))
        }
        const logged = session.log.slice(from)
        const resultOf = (hook: Hook): Trial["hooks"][number]["result"] => {
          const id = logged.filter(HookInvoked.is).find(({ data }) => data.source === placeOf(hook))?.data.handlerId
          return logged.filter(HookResult.is).find(({ data }) => data.handlerId === id)?.data
        }
        hooks.push(...own.map((hook) => ({ hook, result: resultOf(hook) })))
      }
    }
    return { payloads, hooks, outcome: merge(outcomes) }
  })
