import * as fs from "node:fs"
import * as net from "node:net"
import * as os from "node:os"
import * as path from "node:path"
import * as Effect from "effect/Effect"
import { outputOf } from "./programs.js"

export interface Pipe {
  readonly reader: net.Socket
  /** For the child. Close it once the child has started. */
  readonly writer: number
}

/** Opens both pipes. If either fails, nothing is left open. */
const open = (stdout: string, stderr: string): readonly [Pipe, Pipe] => {
  const opened: Array<number> = []
  const kept = (fd: number): number => (opened.push(fd), fd)
  const ends = (fifo: string): readonly [number, number] => [
    kept(fs.openSync(fifo, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)),
    kept(fs.openSync(fifo, "w"))
  ]
  const pipe = ([fd, writer]: readonly [number, number]): Pipe => ({
    writer,
    reader: new net.Socket({ fd, readable: true, writable: false })
  })
  try {
    const [first, second] = [ends(stdout), ends(stderr)]
    return [pipe(first), pipe(second)]
  } catch (error) {
    for (const fd of opened) fs.closeSync(fd)
    throw error
  }
}

/**
 * Real pipes for standard output and error. Node would give a child sockets, and on Linux a script's
 * `echo … > /dev/stderr` cannot open one.
 */
export const outputPipes = (mkfifo: string): Effect.Effect<readonly [Pipe, Pipe], unknown> =>
  Effect.acquireUseRelease(
    Effect.try(() => fs.mkdtempSync(path.join(os.tmpdir(), "bridle-pipes-"))),
    (folder) => {
      const [stdout, stderr] = [path.join(folder, "stdout"), path.join(folder, "stderr")]
      return Effect.zipRight(
        outputOf(mkfifo, [stdout, stderr]),
        Effect.try({ try: () => open(stdout, stderr), catch: (error) => error })
      )
    },
    // By name, since listing the folder would need a descriptor, and there may be none left.
    (folder) =>
      Effect.ignore(
        Effect.try(() => {
          for (const name of ["stdout", "stderr"]) fs.rmSync(path.join(folder, name), { force: true })
          fs.rmdirSync(folder)
        })
      )
  )
