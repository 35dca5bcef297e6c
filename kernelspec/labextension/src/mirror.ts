import { PathExt } from '@jupyterlab/coreutils';
import { ServerConnection, type Contents } from '@jupyterlab/services';

const TEST_FILE_SUFFIX = '_test.go';

/**
 * A notebook's test files on the Jupyter server. They are the primary copy when the kernel has another file
 * system, as behind a gateway.
 */
export class ServerTestFiles {
  private readonly directory: string;

  constructor(
    private readonly contents: Contents.IManager,
    notebookPath: string
  ) {
    this.directory = PathExt.join(PathExt.dirname(notebookPath), '_tests', PathExt.basename(notebookPath, '.ipynb'));
  }

  /** Returns the text of each test file by cell id. */
  async readFiles(): Promise<Map<string, string>> {
    const listing = await ignoreNotFound(this.contents.get(this.directory));
    const files = ((listing?.content ?? []) as Contents.IModel[]).filter(file => file.name.endsWith(TEST_FILE_SUFFIX));
    const entries = files.map(async ({ name, path }) => {
      const file = await this.contents.get(path, { type: 'file', format: 'text', content: true });
      const text = (file.content as string).replace(/^\uFEFF/, '').replaceAll('\r\n', '\n'); // as the kernel reads it
      return [name.slice(0, -TEST_FILE_SUFFIX.length), text] as const;
    });
    return new Map(await Promise.all(entries));
  }

  /** Removes the file if `source` is blank. */
  async writeFile(cellId: string, source: string): Promise<void> {
    const path = PathExt.join(this.directory, PathExt.basename(cellId + TEST_FILE_SUFFIX));
    if (source.trim() === '') {
      await ignoreNotFound(this.contents.delete(path));
      return;
    }
    await this.contents.save(PathExt.dirname(this.directory), { type: 'directory' });
    await this.contents.save(this.directory, { type: 'directory' });
    await this.contents.save(path, { type: 'file', format: 'text', content: source });
  }
}

async function ignoreNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ServerConnection.ResponseError && error.response.status === 404) {
      return undefined;
    }
    throw error;
  }
}
