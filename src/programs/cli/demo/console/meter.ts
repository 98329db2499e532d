// The plugin that the demo's agent writes: a host half that counts tool calls, and a client half that shows them.
import type { Code } from "../../../../services/DynamicPlugin.js"

const host = `const calls = {}
return (ctx) => {
  ctx.on('tools/pre-execute', (call, next) => {
    calls[call.name] = (calls[call.name] ?? 0) + 1
    return next()
  })
  harness.handle('calls', () => calls)
}`

const client = (row: string): string => `const h = React.createElement
function Meter() {
  const [calls, setCalls] = React.useState()
  const refresh = () => void host.call('calls').then(setCalls)
  React.useEffect(refresh, [])
  const rows = Object.entries(calls ?? {})
  return h('div', { className: 'meter' },
    rows.length === 0 && h('span', null, 'No tool calls yet'),
    rows.map(([name, count]) => ${row}),
    h('button', { onClick: refresh }, 'Refresh'))
}
styles.insert('.meter { display: flex; flex-wrap: wrap; gap: 8px 20px; align-items: center }')
styles.insert('.meter button { margin-left: auto } progress { accent-color: var(--bridle-accent) }')
return { inject: ['slots'], apply(ctx) {
  ctx.slots.register({ name: 'tool.view.cordis', key: 'self' }, Meter)
  ctx.slots.register({ name: 'settings.section' }, Meter)
} }`

export const withNumbers: Code = { host, client: client("h('span', { key: name }, name + ': ' + count)") }

export const withBars: Code = {
  host,
  client: client("h('label', { key: name }, name + ' ', h('progress', { value: count, max: 4 }))")
}
