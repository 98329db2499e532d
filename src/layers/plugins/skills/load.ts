import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { isCommandName } from "../../../services/Command.js"
import { Notices } from "../../../services/Notices.js"
import { type RegistrationError, Registry } from "../../../services/Registry.js"
import { Session } from "../../../services/Session.js"
import { Settings } from "../../../services/Settings.js"
import { realPathOf } from "../../shared/files/fileTree.js"
import { asString } from "../../shared/text/json.js"
import { agentTypeOf } from "../../shared/tools/agentType.js"
import { agentTypesOf, equip } from "./agents.js"
import { discover, type SkillEntry, otherNames, unshadowed } from "./discover.js"
import { afterCompaction, runByPerson } from "./inUse.js"
import { invoke, invokeTyped, recall } from "./invoke.js"
import { pluginShelves, type Shelf } from "./shelves.js"

declare module "../../../services/ExtensionPoints.js" {
  interface ExtensionPoints {
    /** Answered by a plugin that loads the skills and commands in the host's `pluginDirs`, so that no other does. */
    "skill/plugin-dirs": { readonly input: undefined; readonly output: "loaded" }
  }
}

/** The shelves of the host's `pluginDirs`. A plugin with a broken manifest is skipped with a warning. */
export const shelvesOfPlugins: Effect.Effect<Array<Shelf>, never, Settings | Notices> = Effect.gen(function* () {
  const { pluginDirs, limits } = yield* Settings
  const [faults, shelves] = yield* Effect.partition(pluginDirs, (root) => pluginShelves(root, limits.configFileBytes))
  for (const { message } of faults) yield* Notices.warn(`Skipped a plugin's skills, commands and agents: ${message}`)
  return shelves.flat()
})

const sandboxPathsOf = (entries: ReadonlyArray<SkillEntry>): { readable: Array<string>; protect: Array<string> } => {
  const foldersOf = (some: ReadonlyArray<SkillEntry>): Array<string> => [
    ...new Set(some.flatMap(({ shelf, file }) => [shelf.plugin?.root ?? [], path.dirname(file)].flat().map(realPathOf)))
  ]
  // Workspace shelves are not made readable, since a link there could open a hidden folder.
  const outside = foldersOf(entries.filter(({ shelf }) => shelf.guard === undefined))
  const withHooks = entries.filter(({ hasHooks }) => hasHooks).map(({ file }) => realPathOf(file))
  const theirFiles = entries.filter(({ shelf }) => shelf.guard === undefined).map(({ file }) => realPathOf(file))
  return { readable: outside, protect: [...new Set([...withHooks, ...theirFiles])] }
}

/** A file never takes the place of a command that is already there, such as /permission. */
const registerCommands = Effect.fnUntraced(function* (entries: ReadonlyArray<SkillEntry>) {
  const session = yield* Session
  const settings = yield* Settings
  const taken = new Set(session.commands.map(({ name }) => name))
  const skills = new Set<string>()
  const register = (name: string, entry: SkillEntry): ReturnType<typeof Registry.command<Notices>> => {
    taken.add(name)
    if (entry.shelf.kind === "skills") skills.add(name)
    const handler = (args: string): Effect.Effect<{ prompt: string }, unknown, Notices> =>
      Effect.map(invokeTyped(entry, { session, settings }, args), (prompt) => ({ prompt }))
    return Registry.command({ name, description: entry.description, hint: entry.hint, handler })
  }
  for (const entry of entries) {
    const { name, file, forModel } = entry
    if (isCommandName(name) && !taken.has(name)) yield* register(name, entry)
    else if (!forModel) {
      const why = taken.has(name)
        ? "is already a command"
        : 'must start with a letter, and have only a-z, 0-9, "-" and "_"'
      yield* Notices.warn(`Skipped ${file}: /${name} ${why}. Rename it.`)
    }
  }
  for (const [name, entry] of otherNames(entries)) {
    if (isCommandName(name) && !taken.has(name)) yield* register(name, entry)
  }
  if (skills.size > 0) yield* Registry.on("compaction/end", () => afterCompaction(runByPerson(session, skills)))
})

/** A call by another name is rewritten, so that a rule such as `skill(deploy)` judges what is loaded. */
const acceptOtherNames = (
  names: ReadonlyMap<string, SkillEntry>,
  { tool, key, list }: { readonly tool: RegExp; readonly key: string; readonly list: "skill/list" | "subagent/types" }
): Effect.Effect<void, never, Registry | Scope.Scope> =>
  names.size === 0
    ? Effect.void
    : Registry.on("tools/pre-execute", (call) =>
        Effect.gen(function* () {
          const asked = tool.test(call.name) ? asString(call.arguments[key]) : undefined
          const entry = names.get(asked?.toLowerCase() ?? "")
          if (entry === undefined) return undefined
          const listed = (yield* (yield* Session).emit(list, undefined)).flat()
          return listed.some(({ name }) => name === asked)
            ? undefined
            : { arguments: { ...call.arguments, [key]: entry.name } }
        })
      )

const offerAgents = Effect.fnUntraced(function* (agents: ReadonlyArray<SkillEntry>, skills: ReadonlyArray<SkillEntry>) {
  const invocation = { session: yield* Session, settings: yield* Settings }
  const notices = yield* Notices
  const types = agentTypesOf(agents, invocation, notices)
  yield* Registry.on("subagent/types", () => Effect.succeed(types))
  // Two plugins' agents of one name differ in what they may do, so the model has to say which.
  const isUnique = ([name]: readonly [string, SkillEntry]): boolean =>
    agents.filter((each) => each.name.endsWith(`:${name}`)).length < 2
  const names = new Map([
    ...[...otherNames(agents)].filter(isUnique),
    ...agents.map((each) => [each.name, each] as const)
  ])
  yield* acceptOtherNames(names, { tool: /^(?!mcp__)/, key: "subagent_type", list: "subagent/types" })
  const own = agentTypeOf(invocation.session)
  const agent = agents.find(({ name }) => name === own)
  if (agent === undefined) return
  yield* Effect.catchAll(equip(agent, skills, invocation, notices), ({ message }) => Notices.warn(message))
})

const load = Effect.fnUntraced(function* (shelves: ReadonlyArray<Shelf>) {
  const session = yield* Session
  const settings = yield* Settings
  const registry = yield* Registry
  const { entries, warnings } = yield* discover(shelves, settings.limits)
  // A subagent has no person, and its parent has given the warnings.
  if (session.parent === undefined) {
    yield* Effect.forEach(warnings, Notices.warn)
    yield* registerCommands(unshadowed(entries.filter(({ forPerson }) => forPerson)))
  }
  if (entries.length === 0) return
  const skills = unshadowed(entries.filter(({ shelf }) => shelf.kind === "skills"))
    .filter(({ forModel }) => forModel)
    .map((entry) => ({ ...entry, load: invoke(entry, { session, settings }) }))
  yield* acceptOtherNames(otherNames(skills), { tool: /^skill$/, key: "name", list: "skill/list" })
  yield* registry.on("skill/list", () => Effect.succeed(skills))
  yield* registry.on("skill/recall", ({ path: file }) => {
    const entry = entries.find((each) => each.file === file)
    return entry === undefined ? Effect.void : recall(entry, { session, settings })
  })
  yield* registry.sandboxPaths(sandboxPathsOf(entries))
  const agents = unshadowed(entries.filter(({ shelf }) => shelf.kind === "agents"))
  if (agents.length > 0) yield* offerAgents(agents, skills)
})

type Needs = Session | Settings | Registry | Notices | Scope.Scope

/** Scans the shelves again, and replaces all that the last scan registered. Run it on `skill/reload`. */
export type Rescan = Effect.Effect<void, RegistrationError, Needs>

/** Offers what is on the shelves to the session. */
export const offer = (shelves: () => ReadonlyArray<Shelf>): Effect.Effect<Rescan, RegistrationError, Needs> =>
  Effect.gen(function* () {
    const outer = yield* Effect.scope
    const lock = yield* Effect.makeSemaphore(1)
    let current: Scope.CloseableScope | undefined
    const scan = Effect.gen(function* () {
      if (current !== undefined) yield* Scope.close(current, Exit.void)
      current = yield* Scope.fork(outer, ExecutionStrategy.sequential)
      yield* Scope.extend(load(shelves()), current)
    }).pipe(lock.withPermits(1))
    yield* scan
    yield* (yield* Session).emit("skill/scanned", {})
    return scan
  })
