const tool = harness.defineTool({
  name: 'count_words',
  description: 'Count the words of a text.',
  parameters: { text: { type: 'string', required: true } },
  output: { schema: { type: 'integer' } },
  execute: ({ text }) => text.split(' ').length
})
return (ctx) => { harness.registerTool(ctx, tool) }
