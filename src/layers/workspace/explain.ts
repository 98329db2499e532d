/** Works out, from what a command printed, whether the sandbox was the cause, and the narrowest way to go on. */
import * as os from "node:os"
import * as path from "node:path"
import type { CommandReport, Confinement } from "../../services/Shell.js"
import { isInside, resolveLinks, statOf } from "../shared/files/realPath.js"
import {
  gitRemedy,
  marker,
  networkNotes,
  outsideRemedy,
  refusalText,
  widerRemedy,
  writeRefused
} from "../shared/files/refusals.js"
import { personalCaches } from "./caches.js"
import { configRefusal } from "./git/configNotes.js"
import { repositoryAround } from "./git/repository.js"
import { holdsLogin, npmrcFiles } from "./personalTools.js"
import { locate, type Policy } from "./Policy.js"
import { zoneAt } from "./zones.js"

export interface Circumstances {
  readonly policy: Policy
  readonly confinement: Confinement
  readonly cwd: string
  /** The host's variables that the command did not get. */
  readonly withheld: ReadonlyArray<string>
}

/** What a program says when it lacks a login, and where that login is kept in the home. */
const logins: ReadonlyArray<readonly [RegExp, ...Array<string>]> = [
  [/Permission denied \(publickey|Host key verification failed|Couldn't load public key|authentication agent/, ".ssh"],
  [/gpg failed to sign|gpg: .*(No secret key|can't create)/, ".gnupg"],
  [/could not read (Username|Password)|Authentication failed for/, ".git-credentials", ".netrc", ".config/gh"],
  [/gh auth login/, ".config/gh"],
  [/Unable to locate credentials|Could not load credentials|config profile .* could not be found/, ".aws"],
  [/gcloud auth (application-default )?login/, ".config/gcloud"],
  [/\baz login/, ".azure"],
  [/localhost:8080 was refused|no configuration has been provided/, ".kube"],
  [/docker login|no basic auth credentials/, ".docker"],
  [/cargo login/, ".cargo/credentials.toml"]
]

const registryRefusal = /\b(E40[134]|ENEEDAUTH|ERR_PNPM_FETCH_40[134]|YN0041)\b|401 Unauthorized/

/** Errors that the sandbox causes only at a path which it guards. Node's recursive mkdir reports a read-only disk as ENOENT. */
const mayBeRefusal = /resource busy|\bEBUSY\b|ENOENT.*mkdir|permission denied|\bEACCES\b/i

const mostLines = 40

const pathsIn = (line: string): Array<string> =>
  [
    ...line.matchAll(/(?<!\w)['"‘`]([^'"’`]+)['"’`]/g),
    ...line.matchAll(/(?<![\w./'"‘`-])(\/[^\s:'"’`,()]+)/g),
    ...line.matchAll(/([^\s:'"’`]+): (?:Read-only|Device or|Operation not|Permission)/gi)
  ].flatMap(([, found]) => (found === undefined || found.length > 1024 ? [] : [found]))

const expanded = (word: string): string => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => os.homedir())

const wordsOf = (command: string): Array<string> =>
  command
    .split(/[\s"'`;|&()<>=]+/, 300)
    .filter((word) => word !== "" && word.length < 1024)
    .map(expanded)

/** Each path that a message may mean. A relative one may start where the line went with `cd`. */
const placesOf = (
  { policy, confinement, cwd }: Circumstances,
  command: string,
  line: string,
  given: string
): Array<string> => {
  const moves = [...command.matchAll(/\b(?:cd|pushd|-C)\s+["']?([^\s"';&|)]+)/g)].slice(0, 4)
  // Git names files from the top of the repository.
  const top = /^(error|fatal|warning): /.test(line) ? repositoryAround(cwd)?.top : undefined
  const starts = [top ?? cwd, ...moves.map(([, folder = ""]) => path.resolve(cwd, expanded(folder)))]
  return starts.map(
    (start) => locate(policy, confinement.workspace, path.isAbsolute(given) ? given : `${start}/${given}`).path
  )
}

const refusalAt = (file: string, { policy, confinement }: Circumstances, report: CommandReport): string | undefined => {
  const { escalates } = report
  const { access } = locate(policy, confinement.workspace, file)
  if (access === "write") return undefined
  const inGit = policy.git.folders.some((folder) => isInside(folder, file))
  if (inGit && /\/config(\.lock|\.worktree)?$|\/hooks(\/|$)/.test(file)) {
    return `${marker(confinement)} ${configRefusal(report)}`
  }
  if (inGit && !policy.git.isOpen) return `${marker(confinement)} ${gitRemedy(confinement, escalates)}`
  if (personalCaches(confinement.workspace).some((cache) => isInside(cache, file))) {
    const what =
      "The person's package caches are read-only, and private ones come only with workspace-write and the network on."
    return `${marker(confinement)} ${what} Give the package manager a cache folder under $TMPDIR.`
  }
  return refusalText({ path: file, access }, confinement, escalates)
}

const fileNotes = (report: CommandReport, around: Circumstances): Array<string> => {
  const { command, complaints, escalates } = report
  const { policy, confinement } = around
  const lines = complaints
    .split("\n")
    .filter((line) => writeRefused.test(line) || mayBeRefusal.test(line))
    .slice(0, mostLines)
  const notes = lines.flatMap((line) => {
    const files = pathsIn(line).flatMap((given) => placesOf(around, command, line, given))
    // "Permission denied" is blamed on the sandbox only for a secret path. Others would be refused outside it too.
    const guarded = /permission denied|EACCES/i.test(line)
      ? files.filter((file) => zoneAt(policy.zones, file).isSecret)
      : files
    // A message may start with the program's own path. Skip that one if the message names another.
    const named = guarded.filter((file) => !(line.startsWith(`${file}:`) && guarded.length > 1))
    return named.flatMap((file) => refusalAt(file, around, report) ?? []).slice(0, 1)
  })
  const isGitClosed = policy.git.folders.some((folder) => zoneAt(policy.zones, folder).access !== "write")
  if (
    isGitClosed &&
    /cannot lock ref|unable to create (directory for|temporary file)|insufficient permission for adding/i.test(
      complaints
    )
  ) {
    notes.push(`${marker(confinement)} ${gitRemedy(confinement, escalates)}`)
  }
  if (notes.length === 0 && writeRefused.test(complaints))
    notes.push(`${marker(confinement)} ${widerRemedy(confinement, escalates)}`)
  if (/cross-device link|\bEXDEV\b/i.test(complaints) && process.platform === "linux") {
    notes.push(
      "[sandbox: its folders are separate mounts, and nothing can be renamed or linked from one to another. Copy instead, or use mv.]"
    )
  }
  return [...new Set(notes)].slice(0, 3)
}

const hiddenNotes = (
  { command, complaints, failed, escalates }: CommandReport,
  around: Circumstances
): Array<string> => {
  const { policy, confinement, cwd, withheld } = around
  const inHome = (name: string): string => resolveLinks(path.join(os.homedir(), name))
  const missing = complaints
    .split("\n")
    .filter((line) => /no such file|ENOENT|connect|\.sock\b/i.test(line))
    .slice(0, mostLines)
  const zoneOf = (given: string): ReturnType<typeof zoneAt> =>
    zoneAt(policy.zones, locate(policy, confinement.workspace, path.resolve(cwd, given)).path)
  const sought = missing.flatMap((line) => pathsIn(line.replaceAll("unix://", " ")))
  const hidden = [
    ...wordsOf(command)
      .map(zoneOf)
      .filter((zone) => zone.isSecret && statOf(zone.path) !== undefined)
      .map((zone) => zone.path),
    ...sought
      .filter((file) => path.isAbsolute(file) && ["hidden", "temp"].includes(zoneOf(file).access))
      .filter((file) => statOf(zoneOf(file).isSecret ? zoneOf(file).path : file) !== undefined),
    ...logins.flatMap(([complaint, ...places]) =>
      complaint.test(complaints) ? places.map(inHome).filter((place) => statOf(place) !== undefined) : []
    ),
    ...(registryRefusal.test(complaints)
      ? npmrcFiles([os.homedir()])
          .filter(holdsLogin)
          .map((file) => `the login in ${file}`)
      : [])
  ]
  const variables =
    failed || complaints !== "" ? withheld.filter((name) => `${command} ${complaints}`.split(/\W+/).includes(name)) : []
  return [
    ...(hidden.length === 0
      ? []
      : [
          `[sandbox: hidden from this command: ${[...new Set(hidden)].slice(0, 5).join(", ")}. ${outsideRemedy(escalates)}]`
        ]),
    ...(variables.length === 0
      ? []
      : [
          `[sandbox: commands do not get ${variables.join(", ")}. The person can list it under passEnv.shell in the profile.]`
        ])
  ]
}

export const explain = (report: CommandReport, around: Circumstances): ReadonlyArray<string> => [
  ...(around.confinement.mode === "danger-full-access"
    ? []
    : [...fileNotes(report, around), ...hiddenNotes(report, around)]),
  // Under an allow-list, the session's proxy explains network failures itself.
  ...(around.confinement.allowDomains ? [] : networkNotes(report.complaints, around.confinement))
]

export const leftBehindNote = (files: ReadonlyArray<string>, escalates: boolean): ReadonlyArray<string> =>
  files.length === 0
    ? []
    : [
        `[sandbox: git could not update ${files.slice(0, 10).join(", ")}${files.length > 10 ? ` and ${files.length - 10} more` : ""}, ` +
          "since they are protected or outside the writable folders. They keep their old content and now show as changed: do not commit that. " +
          `\`git restore\` would bring them up to date. ${outsideRemedy(escalates)}]`
      ]
