import { type ChildProcess, spawn } from "node:child_process"
import * as fs from "node:fs"
import { PassThrough, Readable, Writable } from "node:stream"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type ExitStatus, ShellError, type ShellProcess } from "../../services/Shell.js"
import { describeError } from "../shared/text/describeError.js"
import { statOf } from "../shared/files/realPath.js"
import { checkDescriptors } from "../shared/process/descriptors.js"
import { descriptors, type Mounts } from "./bubblewrap.js"
import { outputPipes, type Pipe } from "./pipes.js"
import { endGroup, endNamespace } from "./processGroup.js"

export interface Launch {
  readonly argv: readonly [string, ...Array<string>]
  readonly cwd: string
  readonly env: Readonly<Record<string, string | undefined>>
  /** With this program, the output goes through real pipes. */
  readonly mkfifo?: string | undefined
  /** Set when the program is bubblewrap. */
  readonly bubblewrap?: Mounts | undefined
}

interface Started extends Pick<ShellProcess, "pid" | "stdout" | "stderr"> {
  readonly child: ChildProcess
  readonly init: Promise<number | undefined> | undefined
}

const ignore = (): void => {}

const spawnFailed = ({ argv: [program], cwd }: Launch, cause: unknown): ShellError => {
  const code = Predicate.hasProperty(cause, "code") ? cause.code : undefined
  const why = !statOf(cwd)?.isDirectory()
    ? `the folder ${cwd} does not exist`
    : code === "ENOENT"
      ? "there is no such program (ENOENT)"
      : code === "E2BIG"
        ? "the command is too long. Put it in a file and run that"
        : describeError(cause)
  return new ShellError({ code: "SPAWN_FAILED", message: `Could not start ${program}: ${why}.`, cause })
}

/** Piped at once, since Node discards what nobody is reading when a child exits. */
const buffered = (source: Readable | null): Stream.Stream<Uint8Array> => {
  const buffer = new PassThrough()
  source
    ?.on("error", ignore)
    .once("close", () => buffer.end())
    .pipe(buffer)
  const chunks: AsyncIterator<Uint8Array> = buffer[Symbol.asyncIterator]()
  return Stream.repeatEffectOption(
    Effect.flatMap(
      Effect.promise(() => chunks.next()),
      (next) => (next.done === true ? Effect.fail(Option.none()) : Effect.succeed(next.value))
    )
  )
}

const decodeInfo = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ "child-pid": Schema.Int })))

/** Hands bubblewrap its options, and learns the first process of its sandbox, if it got that far. */
const brief = async (child: ChildProcess, { options, files }: Mounts): Promise<number | undefined> => {
  const [input, info] = [child.stdio[descriptors.options], child.stdio[descriptors.info]]
  if (!(input instanceof Writable && info instanceof Readable)) return undefined
  input.on("error", ignore).end(options.map((option) => `${option}\0`).join(""))
  for (const [index, content] of files.entries()) {
    const file = child.stdio.at(descriptors.firstFile + index)
    if (file instanceof Writable) file.on("error", ignore).end(content)
  }
  const pieces = await info.toArray().catch(() => [])
  return Option.getOrUndefined(decodeInfo(pieces.join("")))?.["child-pid"]
}

const spawnChild = (launch: Launch, pipes: readonly [Pipe, Pipe] | undefined): ChildProcess => {
  const { argv, cwd, env, bubblewrap } = launch
  let empty: number | undefined
  try {
    empty = bubblewrap && fs.openSync("/dev/null", "r")
    const more = bubblewrap
      ? (["pipe", "pipe", ...bubblewrap.files.map((content) => (content === undefined ? empty : "pipe"))] as const)
      : []
    checkDescriptors(3 + more.filter((stream) => stream === "pipe").length)
    return spawn(argv[0], argv.slice(1), {
      cwd,
      env,
      detached: true,
      stdio: ["pipe", pipes?.[0].writer ?? "pipe", pipes?.[1].writer ?? "pipe", ...more]
    })
  } finally {
    for (const fd of [empty, pipes?.[0].writer, pipes?.[1].writer]) if (fd !== undefined) fs.closeSync(fd)
  }
}

/** Uninterruptible, so that no process exists without the finalizer that ends it. */
export const start = (launch: Launch): Effect.Effect<ShellProcess, ShellError, Scope.Scope> =>
  Effect.gen(function* () {
    const pipes = launch.mkfifo === undefined ? undefined : yield* outputPipes(launch.mkfifo)
    yield* Effect.addFinalizer(() => Effect.sync(() => pipes?.forEach(({ reader }) => reader.destroy())))
    const exited = yield* Deferred.make<ExitStatus>()

    // One synchronous step: the child may exit, or fail to start, before this fiber runs again.
    const { child, pid, init, stdout, stderr } = yield* Effect.async<Started, unknown>((resume) => {
      try {
        const child = spawnChild(launch, pipes).on("error", (cause) => resume(Effect.fail(cause)))
        if (child.pid === undefined) return
        child.once("exit", (code, signal) => Deferred.unsafeDone(exited, Effect.succeed({ code, signal })))
        child.stdin?.on("error", ignore)
        const init = launch.bubblewrap && brief(child, launch.bubblewrap)
        const [stdout, stderr] = [
          buffered(pipes?.[0].reader ?? child.stdout),
          buffered(pipes?.[1].reader ?? child.stderr)
        ]
        resume(Effect.succeed({ child, pid: child.pid, init, stdout, stderr }))
      } catch (cause) {
        resume(Effect.fail(cause))
      }
    })

    const runs = (): boolean => child.exitCode === null && child.signalCode === null
    const stop = yield* Effect.promise(async () => init).pipe(
      Effect.flatMap((first) => (first === undefined ? Effect.void : endNamespace(first, runs))),
      Effect.zipRight(endGroup(pid, runs)),
      Effect.zipRight(Deferred.await(exited)),
      Effect.asVoid,
      Effect.cached,
      Effect.map(Effect.uninterruptible)
    )
    yield* Effect.addFinalizer(() => Effect.andThen(stop, () => child.stdio.forEach((stream) => stream?.destroy())))

    return {
      pid,
      stdout,
      stderr,
      stop,
      write: (input) => Effect.async<void>((resume) => void child.stdin?.write(input, () => resume(Effect.void))),
      endInput: Effect.sync(() => void child.stdin?.end()),
      exit: Deferred.await(exited)
    } satisfies ShellProcess
  }).pipe(
    Effect.mapError((cause) => spawnFailed(launch, cause)),
    Effect.uninterruptible
  )
