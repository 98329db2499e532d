/** A call outside the sandbox still sees the session's files in `/tmp`, plus what it needs from the real `/tmp`. */
import * as fs from "node:fs"
import * as path from "node:path"
import type { Confinement } from "../../services/Shell.js"
import { statOf } from "../shared/files/realPath.js"
import { entriesOf } from "./git/repository.js"
import type { Zone } from "./zones.js"

/**
 * Commands that break in the user namespace that replacing `/tmp` needs. There, no program can gain privileges, and
 * root's files seem to have another owner.
 */
const needsRealUsers = /\b(sudo|doas|su|pkexec|ssh|scp|sftp|rsync|podman|snap|flatpak|push|pull|fetch|clone)\b/

const entriesNamedIn = (text: string): Array<string> =>
  [...text.matchAll(/(?<![\w.-])\/tmp\/([^/\s"'`:;|&()<>]+)/g)].flatMap(([, name = ""]) =>
    /^\.\.?$/.test(name) ? [] : [name]
  )

/** An empty file or folder does not count, since it may be a mount point that an earlier command left. */
const hasContent = (file: string): boolean => {
  const stats = statOf(file)
  return stats !== undefined && (stats.isDirectory() ? entriesOf(file).length > 0 : stats.size > 0)
}

export const sharedTempZones = (
  { tempDir, workspace, addDirs = [] }: Confinement,
  purpose: { readonly argv: ReadonlyArray<string> } | { readonly path: string }
): ReadonlyArray<Zone> => {
  const text = "argv" in purpose ? purpose.argv.join(" ") : path.resolve(workspace, purpose.path)
  const namesTemp = /(?<![\w.-])\/tmp(?![\w.-])/.test(text)
  const hasFiles = (): boolean =>
    entriesOf(tempDir).some((entry) => entry.isFile() && !entry.name.startsWith("output-"))
  if (!namesTemp && (needsRealUsers.test(text) || !hasFiles())) return []

  const own = [workspace, tempDir, ...addDirs]
    .filter((folder) => folder.startsWith("/tmp/"))
    .map((folder) => folder.split("/")[2] ?? "")
  const wanted = [".X11-unix", ...entriesNamedIn([text, ...Object.values(process.env)].join(" "))]
  const real = [...new Set([...own, ...wanted.filter((name) => !hasContent(path.join(tempDir, name)))])]
  return workspace === "/tmp"
    ? []
    : [
        { path: "/tmp", access: "temp" },
        ...real
          .map((name): Zone => ({ path: `/tmp/${name}`, access: "write" }))
          .filter((zone) => fs.existsSync(zone.path))
      ]
}
