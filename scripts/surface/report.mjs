import { readCommands } from "./commands.mjs"
import { readDeclarations } from "./declarations.mjs"

export const reportFile = "test/surface.txt"

const entry = (heading, text) => `${heading}\n${text.replace(/^/gm, "  ")}`

const section = (title, entries) => `# ${title}\n\n${entries.join("\n")}\n`

/** The public surface of the build in `dist/`, with the report's text. */
export const readSurface = async (projectRoot) => {
  const { subpaths, unexported, packages } = readDeclarations(projectRoot)
  const report = [
    "The public surface. Every later release keeps what is here. `npm run surface` rewrites this file.\n",
    section("The CLI", await readCommands(projectRoot)),
    ...subpaths.map(({ name, exports }) =>
      section(
        name,
        exports.map(({ name, text }) => entry(name, text))
      )
    ),
    section(
      "Not exported, but part of the types above",
      unexported.map(({ name, usedBy, text }) => entry(`${name}, for ${usedBy}`, text))
    ),
    section("Packages whose types appear", packages)
  ].join("\n")
  return { subpaths, unexported, packages, report }
}
