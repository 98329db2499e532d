// The bundles hold copies of other people's code, whose licences ask that their notices go with it.
import * as fs from "node:fs"
import * as path from "node:path"

const noticeOf = (folder) => {
  const { name, version, license, author } = JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"))
  const file = fs.readdirSync(folder).find((each) => /^licen[cs]e/i.test(each))
  const text = file
    ? fs.readFileSync(path.join(folder, file), "utf8").trim()
    : `By ${author?.name ?? author ?? "its authors"}. The package has no licence file.`
  return `# ${name} ${version} (${license})\n\n${text}\n`
}

/** Writes `dist/licenses.txt` for the packages that these bundled files belong to. */
export const writeLicenses = (files) => {
  const folders = files.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? [])
  fs.writeFileSync("dist/licenses.txt", [...new Set(folders.map(noticeOf))].sort().join("\n"))
}
