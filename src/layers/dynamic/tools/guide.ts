export const guide: string = `# Writing your own plugins

You can extend this session with plugins: tools, listeners, prompt sections and commands. Write one when the same work
comes up again and again, or when asked. Plugins live in memory and end with the session.

1. Look up what you need with cordis_inspect_query. Do not guess a service, a method or an event.
2. cordis_define stores the source as a package. Packages never change: to fix one, define another with kind "existing".
3. cordis_run starts it once the person approves, and its tools are there at your next step. Use mode "update" for a new
   package: if it fails, the old one keeps running. Use mode "run" with an older package to roll back.
4. cordis_inspect_self shows source, errors and console output. cordis_stop undoes everything that a plugin did to the session.

code.host is the body of an async function, in plain JavaScript with no imports, and returns a plugin:

const tool = harness.defineTool({
  name: 'count_files',
  description: 'Count the files that git tracks under a folder.',
  parameters: { folder: { type: 'string', required: true } },
  output: { schema: { type: 'integer' }, render: (args, n) => [{ type: 'text', text: n + ' files' }] },
  execute: async ({ folder }) => {
    const { stdout } = await shell.run({ command: 'git ls-files', workdir: folder })
    return stdout.split('\\n').filter(Boolean).length
  }
})
let shell
return { inject: ['shell'], apply(ctx) { shell = ctx.shell; harness.registerTool(ctx, tool) } }

- There is no process, require, fetch or setTimeout. A service is reachable only if inject, an array of string literals,
  names it: shell, fs, timer, systemPrompt, commands, or one that another plugin provides. Inject only what you use.
- Only JSON goes in and out. Await the methods of shell, fs and other plugins' services.
- shell and fs are the bash, read and write tools, with the same sandbox and rules.
- ctx.on('tools/pre-execute', (call, next) => …) returns next(), { kind: 'deny', reason } or { kind: 'ask', reason }.
- Leave code.client out unless the person wants an interface in the web console.`
