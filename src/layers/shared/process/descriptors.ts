import * as fs from "node:fs"
import * as os from "node:os"
import { errorCode } from "../config/configFile.js"

/** Throws EMFILE unless this many more files can be opened. */
export const checkFree = (count: number): void => {
  const opened: Array<number> = []
  try {
    while (opened.length < count) opened.push(fs.openSync(os.devNull, "r"))
  } catch (error) {
    const code = errorCode(error)
    if (code === "EMFILE" || code === "ENFILE")
      throw Object.assign(new Error(`too many open files (${code})`), { code })
  } finally {
    for (const fd of opened) fs.closeSync(fd)
  }
}

/** Two for the pipe that reports a failed start, and some for what other threads open meanwhile. */
const spare = 8

/**
 * Throws EMFILE unless a child with this many streams can be started. Call it just before: when Node has made a child's
 * sockets and then runs out of descriptors, it reports EMFILE and never closes them.
 */
export const checkDescriptors = (streams: number): void => checkFree(2 * streams + spare)
