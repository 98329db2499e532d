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

const open = (fifo: string): Pipe => {
  const fd = fs.openSync(fifo, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK)
  return { writer: fs.openSync(fifo, "w"), reader: new net.Socket({ fd, readable: true, writable: false }) }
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
        Effect.try(() => [open(stdout), open(stderr)] as const)
      )
    },
    (folder) => Effect.sync(() => fs.rmSync(folder, { recursive: true, force: true }))
  )
