// `npm start` runs the demo; `npm start -- ARGS` runs the CLI with those arguments, in the folder it was typed in.
if (process.argv.length === 2) process.argv.push("demo")
process.chdir(process.env.INIT_CWD ?? ".")
await import("../dist/cli/bridle.cjs")
