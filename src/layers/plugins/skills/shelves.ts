import * as path from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ConfigError } from "../../../services/ConfigError.js"
import type { SettingsService } from "../../../services/Settings.js"
import { foldersUpToRoot } from "../../shared/config/setupFolders.js"
import { realPathOf, statOf } from "../../shared/files/fileTree.js"
import { pluginNameOf, readManifest } from "../../shared/config/pluginFolder.js"
import { type LinkGuard, linkGuard } from "../../shared/files/repository.js"

/** A folder of skills, commands or agents, and whose they are. */
export interface Shelf {
  readonly kind: "skills" | "commands" | "agents"
  readonly path: string
  /** Present if the shelf is in the workspace, where someone else may have written it. */
  readonly guard?: LinkGuard | undefined
  /** It is in a folder between the workspace and its repository's root. */
  readonly isAbove?: boolean | undefined
  /** Present if the shelf belongs to a Claude Code or Codex plugin. */
  readonly plugin?: { readonly name: string; readonly root: string } | undefined
}

const kinds = ["skills", "commands", "agents"] as const

const agentFolders = (parent: string): Array<string> =>
  [".bridle", ".agents", ".claude"].map((name) => path.join(parent, name))

export const shelvesIn = (folder: string): Array<Shelf> =>
  kinds.map((kind) => ({ kind, path: path.join(folder, kind) }))

export const userShelves = ({ home, userHome }: Pick<SettingsService, "home" | "userHome">): Array<Shelf> => {
  const folders = [...(home === undefined ? [] : [home]), ...(userHome === undefined ? [] : agentFolders(userHome))]
  return [...new Set(folders)].flatMap(shelvesIn)
}

/** The shelves from the workspace up to its repository's root. Those in the person's home are not the workspace's. */
export const workspaceShelves = (
  workspace: string,
  settings: Pick<SettingsService, "hide" | "home" | "userHome">
): Array<Shelf> => {
  const userHome = settings.userHome && realPathOf(settings.userHome)
  const guard = linkGuard(workspace, settings)
  return foldersUpToRoot(workspace)
    .filter((folder) => folder !== userHome)
    .flatMap((folder) =>
      agentFolders(folder)
        .filter((each) => statOf(each) !== undefined)
        .flatMap(shelvesIn)
        .map((shelf) => ({ ...shelf, guard, isAbove: folder !== workspace }))
    )
}

/** Release 0.1 ran hooks from these shelves alone, so trust that it stored covers no others. */
export const isUnderFirstDigest = ({ kind, isAbove }: Shelf): boolean => kind !== "agents" && !isAbove

const Paths = Schema.optional(Schema.Union(Schema.Null, Schema.String, Schema.Array(Schema.String)))
const Manifest = Schema.Struct({
  name: Schema.optional(Schema.NullOr(Schema.String)),
  skills: Paths,
  commands: Paths,
  agents: Paths
})

const readFields = (root: string, maxBytes: number): Effect.Effect<typeof Manifest.Type, ConfigError> =>
  Effect.flatMap(readManifest(root, maxBytes), (manifest) => {
    const problem = '"name" must be text, and "skills", "commands" and "agents" paths or lists of paths.'
    const fault = (): ConfigError => new ConfigError({ file: manifest?.file ?? root, problem })
    return Effect.mapError(Schema.decodeUnknown(Manifest)(manifest?.value ?? {}), fault)
  })

/** Its `skills`, `commands` and `agents` folders, and those that its manifest adds. */
export const pluginShelves = (root: string, maxBytes: number): Effect.Effect<Array<Shelf>, ConfigError> =>
  Effect.map(readFields(root, maxBytes), (manifest) => {
    const plugin = { name: pluginNameOf(root, manifest), root }
    return kinds.flatMap((kind) => {
      const paths = [kind, manifest[kind] ?? []].flat().map((each) => path.resolve(root, each))
      return [...new Set(paths)].map((each) => ({ kind, path: each, plugin }))
    })
  })
