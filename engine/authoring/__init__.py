"""What an author needs beside the checks: tests, the outline, and a file open for editing."""
