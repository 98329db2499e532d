/** Keeps the person's own programs and settings working in the sandbox, without their credentials. */
import * as path from "node:path"
import { isInside, resolveLinks, statOf } from "../shared/files/realPath.js"
import { smallText } from "./git/repository.js"
import { fromEnvironment, socketFolders } from "./wellKnownPaths.js"
import { type Zone, zoneAt } from "./zones.js"

export const npmrcFiles = (homes: ReadonlyArray<string>): ReadonlyArray<string> =>
  [
    ...homes.map((home) => path.join(home, ".npmrc")),
    ...["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"].flatMap((name) => fromEnvironment(name))
  ].map(resolveLinks)

/** A key that starts with `//` belongs to one registry's login. */
const isCredential = (key: string): boolean =>
  /^\/\/|^_|auth(?!or)|token|passw|secret|username|(^|[-_:])(key|keyfile|cert|certfile|otp|email)$/i.test(key)

/** A key with no value means true. Any other word alone on a line could be a pasted secret. */
const bareSwitch = /^(ignore-scripts|save-exact|engine-strict|legacy-peer-deps|offline|prefer-offline|strict-ssl)$/

const linesOf = (file: string): Array<string> =>
  smallText(file)
    .split(/[\r\n]+/)
    .map((line) => line.trim())

/** An `.npmrc` with its settings alone. Comments go too, since old tokens are often kept in them. */
export const withoutCredentials = (file: string): Uint8Array =>
  Buffer.from(
    linesOf(file)
      .flatMap((line) => {
        const setting = line.replace(/\s+[;#].*/, "")
        const [, key, value = ""] = /^([^;#=][^=]*?)\s*=\s*(.*)$/.exec(setting) ?? []
        if (key === undefined) return bareSwitch.test(setting) ? [`${setting}\n`] : []
        if (isCredential(key.replace(/^@[^:]+:|["']/g, ""))) return []
        return [`${key}=${value.replace(/(\w+:\/\/)(?:[^/\s]*@)?([^?\s"']*)(?:\?[^\s"']*)?/g, "$1$2")}\n`]
      })
      .join("")
  )

export const holdsLogin = (file: string): boolean => /^[^;#]*(_auth|_password|:\/\/[^/\s]*@)/m.test(smallText(file))

/** The last value that these `.npmrc` files give a key. */
export const npmSetting = (files: ReadonlyArray<string>, key: string): string | undefined =>
  files
    .flatMap(linesOf)
    .map((line) => line.split(/\s*=\s*/))
    .findLast(([name]) => name === key)?.[1]
    ?.replace(/^["']|["']$/g, "")

const foldersOn = (list: string | undefined): Array<string> => list?.split(path.delimiter) ?? []

/** Folders on the PATH that lie among the hidden sockets, as version managers and Nix put them. */
export const pathFoldersToShow = (writable: ReadonlyArray<string>): ReadonlyArray<string> => {
  const sockets = socketFolders()
  return foldersOn(process.env["PATH"]).filter(
    (folder) =>
      path.isAbsolute(folder) &&
      // Skip writable folders: a command could point a link there at any folder.
      !writable.some((root) => isInside(root, path.normalize(folder))) &&
      /\/(s?bin|shims)\/?$|\/(fnm_multishells|xfs-|yarn--)/.test(folder) &&
      sockets.some((around) => isInside(around, folder)) &&
      statOf(folder)?.isDirectory()
  )
}

/** The PATH, with each entry that leads through a hidden link, as fnm's does, replaced by where it leads. */
export const pathInSandbox = (list: string, zones: ReadonlyArray<Zone>): string =>
  foldersOn(list)
    .map((folder) => {
      const isHidden =
        path.isAbsolute(folder) && ["hidden", "temp"].includes(zoneAt(zones, path.normalize(folder)).access)
      return isHidden ? resolveLinks(folder) : folder
    })
    .join(path.delimiter)
