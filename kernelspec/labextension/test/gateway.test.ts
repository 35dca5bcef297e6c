import assert from 'node:assert/strict';
import { after, before, it } from 'node:test';

import { JupyterServer, Lab, waitUntilEqual } from './lab.js';

let gateway: JupyterServer;
let lab: Lab;

before(async () => {
  gateway = await JupyterServer.startGateway();
  lab = await Lab.start([`--gateway-url=${gateway.url}`, `--GatewayClient.auth_token=${gateway.token}`]);
});
after(async () => {
  await lab.stop();
  await gateway.stop();
});

it('runs and edits tests through a gateway whose kernel has another directory', async () => {
  const file = 'work/_tests/sales/total_test.go';
  const makeTest = (expected: number) => `func TestTotal(t *testing.T) { assert(total == ${expected}) }`;
  lab.writeNotebook('work/sales.ipynb', { total: 'total := 3' });
  lab.writeFile(file, makeTest(3));
  const tab = await lab.openNotebook('work/sales.ipynb');
  await tab.expectBadges('unrun');
  await tab.executeCommand('notebook:run-all-cells');
  await tab.expectBadges('passed');
  assert.equal(gateway.readFile('work/sales.ipynb'), undefined);

  await tab.openPanel(0);
  await waitUntilEqual(() => tab.getTestEditor(0).innerText(), makeTest(3));
  await tab.replaceText(tab.getTestEditor(0), makeTest(4));
  await tab.page.keyboard.press('Shift+Enter');
  await tab.expectBadges('failed');
  assert.deepEqual([lab.readFile(file), gateway.readFile(file)], [makeTest(4), makeTest(4)]);

  await tab.reload();
  await tab.expectBadges('failed');
  await tab.close();
});
