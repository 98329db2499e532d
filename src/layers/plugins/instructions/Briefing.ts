/**
 * Keeps what the model was told in step with the files. The system prompt is fixed at the first request, since
 * providers cache it and some refuse a history whose start has changed. All that comes later is a message.
 */
import { createHash } from "node:crypto"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { CallInfo } from "../../../services/ExtensionPoints.js"
import { type Message, userMessage, type UserMessage } from "../../../services/Message.js"
import { Notices } from "../../../services/Notices.js"
import type { Session, SessionHandle } from "../../../services/Session.js"
import * as SessionEvent from "../../../services/SessionEvent.js"
import type { StoreError } from "../../../services/SessionStore.js"
import type { Settings } from "../../../services/Settings.js"
import { maxPathLength } from "../../shared/files/access.js"
import { statOf } from "../../shared/files/fileTree.js"
import { stringsIn } from "../../shared/text/json.js"
import { gather, type InstructionFile } from "./gather.js"
import { blockOf, blockStart, fairShare, sectionOf } from "./present.js"

const Section = Schema.Struct({
  text: Schema.String,
  /** The digest of each file's text, by its path. */
  digests: Schema.Record({ key: Schema.String, value: Schema.String })
})
type Section = typeof Section.Type

/** The part of the system prompt that this session keeps for good. An empty one is not logged. */
const Fixed = SessionEvent.define("instructions/fixed", Section, { ignorable: true })

const noSection: Section = { text: "", digests: {} }

const plugin = "agent-instructions"

/** The `source` of a message about one instruction file. No digest means that the file no longer applies. */
const Note = Schema.Struct({
  plugin: Schema.Literal(plugin),
  file: Schema.String,
  digest: Schema.optional(Schema.String),
  trigger: Schema.optional(Schema.String)
})
type Note = typeof Note.Type
const isNote = Schema.is(Note)

const noteOf = (message: Message): Note | undefined =>
  message.role === "user" && message.source.plugin === plugin && isNote(message.source) ? message.source : undefined

const noteMessage = (text: string, { file, digest, trigger }: Omit<Note, "plugin">): UserMessage =>
  userMessage(text, { kind: "plugin", plugin, file, ...(digest && { digest }), ...(trigger && { trigger }) })

const digestOf = ({ text, bytes }: InstructionFile): string =>
  createHash("sha256").update(`${bytes} ${text}`).digest("hex").slice(0, 16)

const changeOfFolder = /(?:^|[;&|(\n])\s*cd\s+["']?([^\s;&|)"']+)/g

const pathsOf = ({ arguments: args, name }: CallInfo): Array<string> => [
  ...stringsIn([args["file_path"], args["path"], args["workdir"]]),
  ...stringsIn(name === "bash" ? [args["command"]] : []).flatMap((line) =>
    stringsIn(Array.from(line.matchAll(changeOfFolder), ([, folder]) => folder))
  )
]

type Needs = Session | Settings | Notices

/** One session's instructions. All that it knows can be read from the log again. */
export class Briefing {
  #section: Section = noSection
  #isFixed = false
  /** The paths that brought in a file, and those that the model has worked on since the last look. */
  #touched = new Set<string>()
  readonly #seenFolders = new Set<string>()
  #hasWaitingRules = false
  #isStale = false
  readonly #warned = new Set<string>()

  constructor(
    private readonly session: SessionHandle,
    private readonly maxBytes: number
  ) {
    const { log } = session
    const fixed = log.findLast(Fixed.is)?.data
    const system = log.findLast(SessionEvent.is("request/header"))?.data.header.system
    // Release 0.1 did not log the section, so such a session gets its own at the next request.
    this.#isFixed = fixed !== undefined || (system !== undefined && !system.includes(blockStart))
    this.#section = fixed ?? noSection
    for (const message of this.#latestLogged()) {
      const trigger = noteOf(message)?.trigger
      if (trigger !== undefined) this.#touched.add(trigger)
    }
  }

  get text(): string {
    return this.#section.text
  }

  start(): Effect.Effect<void, never, Needs> {
    return Effect.gen(this, function* () {
      const files = yield* this.#look()
      if (!this.#isFixed) yield* this.#draft(files)
      // A subagent reads the same files as its parent, which has already announced them.
      if (this.session.parent === undefined) yield* this.#announce(files)
    })
  }

  workedOn(call: CallInfo): void {
    for (const given of pathsOf(call).filter(({ length }) => length <= maxPathLength)) {
      const file = path.resolve(this.session.workspace, given)
      const folder = statOf(file)?.isDirectory() ? file : path.dirname(file)
      if (this.#seenFolders.has(folder) && !this.#hasWaitingRules) continue
      this.#seenFolders.add(folder)
      this.#touched.add(file)
      this.#isStale = true
    }
  }

  /** What the model must be told before this step. Files are read at a turn's start, and after work on a new path. */
  news(step: number): Effect.Effect<ReadonlyArray<UserMessage>, StoreError, Needs> {
    if (step > 1 && !this.#isStale) return Effect.succeed([])
    return Effect.gen(this, function* () {
      if (step === 1) this.#seenFolders.clear()
      const files = yield* this.#look()
      if (!this.#isFixed) {
        yield* this.#draft(files)
        this.#isFixed = true
        if (this.text !== "") yield* this.session.append(Fixed, this.#section)
      }
      const told = new Map<string, string | undefined>(Object.entries(this.#section.digests))
      for (const note of this.session.history.map(noteOf)) if (note) told.set(note.file, note.digest)

      const fresh = files.filter((file) => told.get(file.path) !== digestOf(file))
      const gone = [...told].filter(([file, digest]) => digest && !files.some((each) => each.path === file))
      const share = yield* this.#share(fresh)
      yield* this.#announce(fresh)
      return [
        ...gone.map(([file]) => noteMessage(`The instructions from ${file} no longer hold.`, { file })),
        ...fresh.map((file) => {
          const lead = told.get(file.path)
            ? "This file of instructions has changed. Follow it as it is now, in place of its earlier text."
            : "Follow these instructions too, wherever they apply."
          const note = { file: file.path, digest: digestOf(file), trigger: file.trigger }
          return noteMessage(`${lead}\n\n${blockOf(file, share)}`, note)
        })
      ]
    })
  }

  /** The messages that a compaction has just removed, and that still hold. */
  compactedAway(): Array<UserMessage> {
    const kept = new Set(this.session.history.map((message) => noteOf(message)?.file))
    return this.#latestLogged().filter((message) => !kept.has(noteOf(message)?.file))
  }

  /** The last message about each file. */
  #latestLogged(): Array<UserMessage> {
    const messages = this.session.log.filter(SessionEvent.is("user/message")).map(({ data }) => data)
    return [...new Map(messages.filter(noteOf).map((message) => [noteOf(message)?.file, message])).values()]
  }

  #look(): Effect.Effect<ReadonlyArray<InstructionFile>, never, Needs> {
    return Effect.gen(this, function* () {
      const { files, warnings, hasWaitingRules } = yield* gather([...this.#touched], this.maxBytes)
      this.#touched = new Set(stringsIn(files.map(({ trigger }) => trigger)))
      this.#hasWaitingRules = hasWaitingRules
      this.#isStale = false
      yield* this.#warn(warnings)
      return files
    })
  }

  #draft(all: ReadonlyArray<InstructionFile>): Effect.Effect<void, never, Notices> {
    const files = all.filter(({ trigger }) => trigger === undefined)
    return Effect.map(this.#share(files), (share) => {
      const digests = Object.fromEntries(files.map((file) => [file.path, digestOf(file)]))
      this.#section = { text: sectionOf(files, share), digests }
    })
  }

  #share(files: ReadonlyArray<InstructionFile>): Effect.Effect<number, never, Notices> {
    const share = fairShare(files, this.maxBytes)
    const cuts = files
      .filter(({ bytes }) => bytes > share)
      .map((file) => `The model gets only the first ${share} bytes of ${file.path} (agent-instructions: maxBytes).`)
    return Effect.as(this.#warn(cuts), share)
  }

  #warn(warnings: ReadonlyArray<string>): Effect.Effect<void, never, Notices> {
    const unheard = [...new Set(warnings)].filter((text) => !this.#warned.has(text))
    for (const text of unheard) this.#warned.add(text)
    return Effect.forEach(this.session.parent === undefined ? unheard : [], Notices.warn, { discard: true })
  }

  #announce(files: ReadonlyArray<InstructionFile>): Effect.Effect<void> {
    return Effect.forEach(
      files,
      ({ path: file, owner, reason }) => this.session.emit("instructions/loaded", { path: file, owner, reason }),
      { discard: true }
    )
  }
}
